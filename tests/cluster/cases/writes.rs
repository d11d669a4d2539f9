//! Cases at the webhook.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{
    stage::Stage,
    table::{Case, Expect, Step, Write, Writer, is_foreign_table},
};
use crate::{
    audit_report::Entry,
    harness::{
        Answer, Node,
        actor::Manifest,
        node::{NODES, addresses, addresses_of},
    },
};

pub async fn play(stage: &mut Stage, case: &Case, step: &Step, write: &Write) -> Result<()> {
    stage.nodevet.restart().await?;
    let before = stored(stage, write).await?;
    let writer = match write.by {
        Some(Writer::Cloud) => &stage.cluster.cloud_controller()?,
        Some(Writer::Unchecked) => stage.cluster.admin(),
        None => &stage.cluster.kubelet(&write.node)?,
    };
    let answer = if write.create {
        writer.register(&new_node(write)).await?
    } else {
        writer.set_addresses(&write.node, &write.addresses).await?
    };

    let outcome = match answer.code {
        403 if answer.message().contains("denied the request") => Expect::Deny,
        _ => answer.ok().map(|_| {
            if answer.warnings.is_empty() {
                Expect::Allow
            } else {
                Expect::Warn
            }
        })?,
    };
    let is_as_good = is_foreign_table() && (step.expect, outcome) == (Expect::Allow, Expect::Warn);
    ensure!(
        outcome == step.expect || is_as_good,
        "expected {:?}, got {answer}",
        step.expect
    );
    step.check_message(&answer.to_string())?;

    let default = if outcome == Expect::Deny {
        before.as_deref()
    } else {
        Some(write.addresses.as_str())
    };
    let expected = step.stored.as_deref().or(default);
    let stored = stored(stage, write).await?;
    ensure!(
        stored.as_deref() == expected
            || is_foreign_table() && step.stored.is_none() && outcome != Expect::Deny,
        "expected {expected:?} to be stored, found {stored:?}"
    );

    if matches!(write.by, Some(Writer::Unchecked))
        || is_as_good
        || outcome != Expect::Allow && rests_on_history(case, step)?
    {
        return Ok(());
    }
    compare_with_audit(stage, step, write, before.as_deref(), &answer).await
}

/// An audit sees one list, and neither who wrote it nor what it replaced.
fn rests_on_history(case: &Case, step: &Step) -> Result<bool> {
    let settings = case.settings()?;
    let goes_by_stored = case.machines.is_empty() || settings.networks.keep_first;
    let is_about_the_change = match step.reason.as_deref() {
        Some("NotPrimary") => goes_by_stored,
        Some("Taken") => step.expect == Expect::Warn,
        reason => reason == Some("NoAddress"),
    };
    Ok(is_about_the_change || !settings.trusted_writers.is_empty())
}

/// The audit judges a stored list in full, so it agrees if the answer names all it finds that was not there before.
async fn compare_with_audit(
    stage: &Stage,
    step: &Step,
    write: &Write,
    before: Option<&str>,
    answer: &Answer,
) -> Result<()> {
    let dump = stage.dump().await?;
    let entry = audit_with(stage, &dump, write, &write.addresses).await?;
    step.check_audit(&entry)?;
    if step.exempt || step.expect == Expect::Deny {
        ensure!(
            !entry.violations.is_empty(),
            "the audit finds nothing, but the webhook answered {answer}"
        );
    }
    let told = answer.to_string();
    let mut untold = entry
        .violations
        .iter()
        .filter(|violation| !told.contains(&violation.reason))
        .peekable();
    if step.exempt || untold.peek().is_none() {
        return Ok(());
    }
    let old = match before {
        Some(before) => audit_with(stage, &dump, write, before).await?.violations,
        None => Vec::new(),
    };
    let new: Vec<_> = untold
        .filter(|violation| !old.contains(violation))
        .collect();
    ensure!(
        new.is_empty(),
        "the audit finds {new:?}, but the webhook answered {answer}"
    );
    Ok(())
}

/// The audit's view of the Node, had `list` been stored.
async fn audit_with(stage: &Stage, dump: &Value, write: &Write, list: &str) -> Result<Entry> {
    let mut dump = dump.clone();
    let items = dump["items"]
        .as_array_mut()
        .context("the dump has no items")?;
    let stored = items
        .extract_if(.., |item| {
            item["kind"] == "Node" && item["metadata"]["name"] == write.node
        })
        .last();
    let mut node = stored.unwrap_or_else(|| new_node(write).manifest());
    node["status"]["addresses"] = addresses(list);
    items.push(node);
    stage
        .audit(&dump)
        .await?
        .entry(&write.node)
        .cloned()
        .context("the audit does not list the Node")
}

async fn stored(stage: &Stage, write: &Write) -> Result<Option<String>> {
    let stored = stage
        .cluster
        .admin()
        .fetch(&format!("{NODES}/{}", write.node))
        .await?;
    Ok(stored.is_success().then(|| addresses_of(&stored.json())))
}

fn new_node(write: &Write) -> Node {
    Node {
        provider_id: write.provider_id.clone(),
        is_starting: true,
        ..Node::new(&write.node, &write.addresses)
    }
}
