//! Cases at the webhook.

use anyhow::{Context, Result, ensure};

use super::{
    stage::Stage,
    table::{Case, Expect, Write, Writer},
};
use crate::{
    audit_report::Entry,
    harness::{
        Answer, Node,
        node::{NODES, addresses_of},
    },
};

pub async fn play(stage: &mut Stage, case: &Case, write: &Write) -> Result<()> {
    stage.nodevet.restart().await?;
    let writer = match write.by {
        Some(Writer::Cloud) => stage.cluster.cloud_controller()?,
        None => stage.cluster.kubelet(&write.node)?,
    };
    let answer = if write.create {
        writer.register(&node_with(write, &write.addresses)).await?
    } else {
        writer.set_addresses(&write.node, &write.addresses).await?
    };

    let outcome = match answer.code {
        403 if answer.message().contains("denied the request") => Expect::Deny,
        _ => answer.ok().map(|_| if answer.warnings.is_empty() { Expect::Allow } else { Expect::Warn })?,
    };
    ensure!(outcome == case.expect, "expected {:?}, got {answer}", case.expect);
    case.check_message(&answer.to_string())?;

    let before = case.nodes.iter().find(|node| node.name == write.node).map(|node| node.addresses.as_str());
    let default = if outcome == Expect::Deny { before } else { Some(write.addresses.as_str()) };
    let expected = case.stored.as_deref().or(default);
    let stored = stage.cluster.admin().fetch(&format!("{NODES}/{}", write.node)).await?;
    let stored = stored.is_success().then(|| addresses_of(&stored.json()));
    ensure!(stored.as_deref() == expected, "expected {expected:?} to be stored, found {stored:?}");

    stage.nodevet.process.kill();
    compare_with_audit(stage, case, write, before, &answer).await
}

/// The audit judges a stored list in full, so it agrees if the answer names all it finds that was not there before.
async fn compare_with_audit(
    stage: &Stage,
    case: &Case,
    write: &Write,
    before: Option<&str>,
    answer: &Answer,
) -> Result<()> {
    let entry = audit_with(stage, write, &write.addresses).await?;
    case.check_audit(&entry)?;
    if case.exempt || case.expect == Expect::Deny {
        ensure!(!entry.violations.is_empty(), "the audit finds nothing, but the webhook answered {answer}");
    }
    let told = answer.to_string();
    let mut untold = entry.violations.iter().filter(|violation| !told.contains(&violation.reason)).peekable();
    if case.exempt || untold.peek().is_none() {
        return Ok(());
    }
    let old = match before {
        Some(before) => audit_with(stage, write, before).await?.violations,
        None => Vec::new(),
    };
    let new: Vec<_> = untold.filter(|violation| !old.contains(violation)).collect();
    ensure!(new.is_empty(), "the audit finds {new:?}, but the webhook answered {answer}");
    Ok(())
}

/// Stores `addresses` past the webhook, and returns the audit's view of that Node.
async fn audit_with(stage: &Stage, write: &Write, addresses: &str) -> Result<Entry> {
    let admin = stage.cluster.admin();
    if admin.register(&node_with(write, addresses)).await?.code == 409 {
        admin.set_addresses(&write.node, addresses).await?.ok()?;
    }
    stage.audit().await?.entry(&write.node).cloned().context("the audit does not list the Node")
}

fn node_with(write: &Write, addresses: &str) -> Node {
    Node { provider_id: write.provider_id.clone(), ..Node::new(&write.node, addresses) }
}
