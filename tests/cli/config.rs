//! The config file, as people write it.

use nodevet::{config_file::parse, policy::Config};

use crate::run::{Folder, Output, utf16};

const CONFIG: &str =
    "# storage is not for kubelets\nmode: repair\nnetworks:\n  excluded:\n  - 172.17.0.0/16\n";

fn audit(config: impl AsRef<[u8]>) -> Output {
    Folder::new()
        .with("config.yaml", config)
        .run("audit -f incidents.yaml --config config.yaml")
}

/// The YAML blocks of a page of the manual.
fn yaml_blocks(page: &str) -> Vec<&str> {
    page.split("```yaml\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next())
        .collect()
}

#[test]
fn reads_the_same_however_it_was_saved() {
    let clean = audit(CONFIG);
    assert!(
        clean
            .stdout
            .contains("172.17.5.21 is in the excluded network"),
        "{clean:?}"
    );
    let json = r#"{"mode": "repair", "networks": {"excluded": ["172.17.0.0/16"]}}"#;
    for text in [
        CONFIG.replace('\n', "\r\n"),
        format!("\u{feff}{CONFIG}"),
        format!("---\n{CONFIG}---\n"),
        json.into(),
    ] {
        assert_eq!(audit(&text), clean, "{text}");
    }
    assert_eq!(audit(utf16(CONFIG)), clean);
}

#[test]
fn nothing_and_keys_with_no_value_mean_the_defaults() {
    let emptied = "networks:\n  primary:\n  # - 10.0.0.0/24\ndomains:\nnodesWithoutMachine:\nnodeClientCert:\n";
    let null = "nodeClientCert: {disabled: null, window: null, requesters: null}\nnodesWithoutMachine: {admit: ~}\nmode:\n";
    for text in [
        "",
        "\n",
        "# nothing\n",
        "---\n",
        "{}",
        "null",
        emptied,
        null,
    ] {
        assert_eq!(
            parse(text).map_err(|error| error.to_string()),
            Ok(Config::default()),
            "{text}"
        );
    }
}

#[test]
fn an_error_names_the_file_the_key_the_line_and_the_cause() {
    let cases = [
        (
            "mode: warn\nnetwork: {}\n",
            ["`network`", "line 2", "networks"],
        ),
        ("\nmode: block\n", ["mode: ", "line 2", "enforce"]),
        (
            "networks:\n  primary:\n  - 10.0.0.0/8\n  - 10.0.0.0/33\n",
            ["networks.primary[1]", "line 4", "not a CIDR"],
        ),
        (
            "networks:\n  primary: 10.0.0.0/8\n",
            ["networks.primary: ", "line 2", "sequence"],
        ),
        (
            "warnOnly: [NotPrimary,\n  Typo]\n",
            ["warnOnly[1]", "line 2", "Typo"],
        ),
        (
            "nodeClientCert:\n  window: 2 days\n",
            ["nodeClientCert.window", "line 2", "not a duration"],
        ),
        (
            "nodeClientCert:\n  disabled: maybe\n",
            ["nodeClientCert.disabled", "line 2", "bool"],
        ),
        (
            "domains:\n- '*.example.org'\n",
            ["domains[0]", "line 2", "pattern"],
        ),
        (
            "extraAddresses:\n- names: [a]\n",
            ["extraAddresses[0]", "line 2", "`nodes`"],
        ),
        (
            "mode: warn\nmode: repair\n",
            ["mode", "line 2", "duplicate"],
        ),
        (
            "mode: warn\n---\nmode: repair\n",
            ["several", "documents", "---"],
        ),
    ];
    for (text, expected) in cases {
        audit(text).assert_refused(&[&expected[..], &["config config.yaml: "]].concat());
    }
    Folder::new()
        .run("audit -f incidents.yaml --config gone.yaml")
        .assert_refused(&["gone.yaml", "No such file"]);
}

#[test]
fn the_manual_shows_the_defaults_and_only_valid_configs() {
    let reference = yaml_blocks(include_str!("../../docs/configuration.md"));
    assert_eq!(parse(reference[0]).unwrap(), Config::default());
    let files =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/configs")).unwrap();
    let ready: Vec<_> = files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert!(ready.len() >= 4);
    for text in reference
        .into_iter()
        .chain(ready.iter().map(String::as_str))
    {
        parse(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    }
}

#[test]
fn takes_the_charts_values_and_says_whose_config_it_used() {
    let plain = audit(CONFIG);
    let defaults = Folder::new().run("audit -f incidents.yaml");
    assert!(
        plain.stderr.contains("the config in config.yaml")
            && defaults.stderr.contains("the default config")
    );
    let values = audit(format!(
        "replicas: 1\nconfig:\n  {}",
        CONFIG.replace('\n', "\n  ")
    ));
    assert_eq!(values.stdout, plain.stdout);
    assert!(
        values.stderr.contains("the chart values in config.yaml"),
        "{values:?}"
    );
    assert_eq!(
        audit(include_str!("../../charts/nodevet/values.yaml")).stdout,
        defaults.stdout
    );
    assert!(
        audit("machines: {namespace: other}")
            .stdout
            .contains("\n0 Machines;")
    );

    audit("config: {networks: {primary: [nonsense]}}")
        .assert_refused(&["config.networks.primary[0]", "not a CIDR"]);
    audit("mode: warn\nreplicas: 1\n").assert_refused(&["`replicas`", "line 2"]);
}
