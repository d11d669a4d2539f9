//! Whether the API server really calls the webhook. Under `failurePolicy: Ignore` nothing shows.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use kube::Api;

use super::{
    line::{Component, StatusLine},
    server::Replicas,
};
use crate::{
    commands::{
        api_server::{self, DryRun, PROBE_IP},
        connect::Installation,
    },
    k8s::{client::get_named, flags::non_empty},
    policy::{Config, Reason, config::Mode},
};

pub const WEBHOOK: Component = Component("webhook");
const RESTORE: &str = "restore it with: helm upgrade --reset-then-reuse-values";
const REACH: &str = "fix any bad line above; else let the API server reach the pods' webhook \
                     port, past firewalls and NetworkPolicies, or set hostNetwork";

pub struct RegisteredWebhooks {
    /// Each one's name, and how the API server calls it.
    pub all: Vec<(String, WebhookClientConfig)>,
    failure_policy: String,
    has_mutating: bool,
    /// Whether the operator's own conditions may keep a write away.
    is_narrowed: bool,
}

impl RegisteredWebhooks {
    /// If there are none to try, returns the line that says why.
    pub async fn read(installation: &Installation) -> Result<Self, StatusLine> {
        if !installation.flags.serves_webhook() {
            return Err(WEBHOOK.ok("off: this installation only approves CSRs"));
        }
        let name = non_empty(&installation.flags.webhook.webhook_configuration);
        let name = name.as_ref().unwrap_or(&installation.name);
        let unknown = |error| WEBHOOK.unknown(error);
        let api = Api::<ValidatingWebhookConfiguration>::all(installation.connection.client());
        let validating = get_named(&api, name).await.map_err(unknown)?;
        let validating = validating.and_then(|it| it.webhooks).unwrap_or_default();
        let api = Api::<MutatingWebhookConfiguration>::all(api.into_client());
        let mutating = get_named(&api, name).await.map_err(unknown)?;
        let mutating = mutating.and_then(|it| it.webhooks).unwrap_or_default();

        let first = validating.first().ok_or(WEBHOOK.bad(
            format!("there is no ValidatingWebhookConfiguration {name}, so no write is checked"),
            RESTORE,
        ))?;
        Ok(Self {
            failure_policy: first.failure_policy.clone().unwrap_or("Fail".into()),
            has_mutating: !mutating.is_empty(),
            is_narrowed: first.match_conditions.iter().flatten().count() > 1,
            all: validating
                .into_iter()
                .map(|it| (it.name, it.client_config))
                .chain(mutating.into_iter().map(|it| (it.name, it.client_config)))
                .collect(),
        })
    }

    /// For a config that is not known, pass the default, which neither repairs nor exempts.
    pub async fn probe(&self, replicas: &Replicas<'_>, config: &Config) -> StatusLine {
        let connection = &replicas.installation.connection;
        let DryRun {
            node,
            code,
            message,
            warnings,
        } = match DryRun::send(connection).await {
            Ok(answer) => answer,
            Err(error) => {
                return WEBHOOK.bad(format!("a dry-run write got no answer: {error}"), REACH);
            }
        };
        let repairs = config.mode == Mode::Repair && !config.only_warns(Reason::Reserved);
        if (repairs || !config.trusted_writers.is_empty()) && !self.has_mutating {
            return WEBHOOK.bad(
                "the config needs the mutating webhook, and there is none",
                RESTORE,
            );
        }
        let policy = &self.failure_policy;
        let reached = |fate| {
            WEBHOOK.ok(format!(
                "reached: a bad dry-run write {fate}; failurePolicy {policy}"
            ))
        };
        let is_ours = |words: &str| words.contains(PROBE_IP) && words.contains("(Reserved)");
        match (is_ours(&message), is_ours(&warnings)) {
            (true, _) if repairs => {
                WEBHOOK.bad("a bad dry-run write was denied, not repaired", REACH)
            }
            (true, _) => reached("was denied"),
            (_, true) if repairs => reached("was repaired"),
            (_, true) => reached("got a warning"),
            _ if self.all.iter().any(|(name, _)| message.contains(name)) => WEBHOOK.bad(
                format!("Nodes cannot register or change their addresses: {message}"),
                format!("{REACH}; docs/operations.md has the way out of a lock-out"),
            ),
            _ if code >= 300 => WEBHOOK.unknown(message),
            _ => {
                let caller = api_server::caller(connection).await;
                let may_be_caller = |user| caller.as_ref().is_none_or(|caller| caller == user);
                let may_be_exempt = self.is_narrowed
                    || config.exempt_users.iter().any(may_be_caller)
                    || node.parse().is_ok_and(|name| config.exempts_node(&name));
                if may_be_exempt && replicas.reports.iter().any(|it| it.ready) {
                    return WEBHOOK.unknown(
                        "a bad dry-run write went through; exemptUsers, exemptNodes or \
                         extraMatchConditions may cover it, or else the webhook is not reached",
                    );
                }
                WEBHOOK.bad(
                    format!(
                        "a bad dry-run write went through, so no write is checked; failurePolicy \
                         {policy}"
                    ),
                    REACH,
                )
            }
        }
    }
}
