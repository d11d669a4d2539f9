//! Looks after one Cluster: keeps a session that fits its Secret and its config, and says when there is none.

use std::{future::pending, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use k8s_openapi::api::core::v1::ObjectReference;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tracing::info;

use super::{
    condition::{ClusterCondition, ConditionReporter},
    context::FleetContext,
    machines::MachineRouter,
    session::{Session, SessionEvent},
};
use crate::{
    config_file::{ParsedConfig, digest},
    k8s::{
        client::Connection,
        fleet::{ClusterError, Member, config::OwnConfig, kubeconfig},
    },
    limits::Backoff,
};

/// The least time between two reads of a Secret that may have been rotated, and of a ConfigMap.
const REREAD: Duration = Duration::from_secs(5);
/// The same, while a Secret is awaited or after a 401.
const REREAD_SOON: Duration = Duration::from_millis(400);
/// Cluster API writes the Secret within minutes, or not at all.
const AWAIT_SECRET: Duration = Duration::from_secs(600);
const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(30);
/// The longest that a cluster stays out after it has exhausted the fleet's memory.
const MAX_EVICTION: Duration = Duration::from_secs(160);

pub struct ClusterWorker {
    pub context: Arc<FleetContext>,
    pub management: Connection,
    pub machines: Arc<MachineRouter>,
    pub member: watch::Receiver<Member>,
    /// Its Cluster, for Events.
    pub reference: ObjectReference,
    pub condition: Arc<Mutex<ClusterCondition>>,
}

/// What lasts until the Cluster is paused.
struct ActiveCluster<'a> {
    worker: &'a ClusterWorker,
    config: &'a mut OwnConfig,
    session: Result<Session, ClusterError>,
    /// Of the kubeconfig that the session uses.
    digest: String,
    evictions: Backoff,
    /// No session starts before this.
    evicted_until: Instant,
}

impl ClusterWorker {
    pub async fn run(mut self) {
        // It outlasts a pause: the ConfigMap may have gone bad, and the last good config must then stay.
        let mut config = OwnConfig::default();
        loop {
            self.set_condition(ClusterCondition::without_session(ClusterError::Connecting));
            if self
                .member
                .wait_for(|member| !member.is_paused)
                .await
                .is_err()
            {
                return pending().await;
            }
            // No decision is possible before the first list of Machines, and a thousand new connections would slow it down.
            self.machines.listed().await;
            self.context.reads.first.wait().await;

            let mut member = self.member.clone();
            let paused = async { drop(member.wait_for(|member| member.is_paused).await) };
            // A panic on one tenant's input stays with that tenant.
            let serving = AssertUnwindSafe(self.serve(&mut config)).catch_unwind();
            let has_panicked = tokio::select! {
                biased;
                () = paused => false,
                _ = serving => true,
            };
            if has_panicked {
                self.set_condition(ClusterCondition::without_session(ClusterError::Broken(
                    "its worker".into(),
                )));
                sleep(PAUSE_AFTER_PANIC).await;
            }
        }
    }

    async fn serve(&self, config: &mut OwnConfig) {
        let context = &self.context;
        let mut member = self.member.clone();
        let mut default_config = context.default_config.subscribe();
        let mut reporter = ConditionReporter::new(&self.reference, context);
        let began = Instant::now();
        let mut state = ActiveCluster {
            worker: self,
            config,
            session: Err(ClusterError::Connecting),
            digest: String::new(),
            evictions: Backoff::new(REREAD, MAX_EVICTION),
            evicted_until: began,
        };
        loop {
            let current = member.borrow_and_update().clone();
            if let Err(error) = Box::pin(state.read(&current)).await {
                state.session = Err(error);
            }
            let lacks_secret = matches!(state.session, Err(ClusterError::NoKubeconfig(_)));
            let mut is_hurried = lacks_secret && began.elapsed() < AWAIT_SECRET;
            let mut reread = Box::pin(if is_hurried {
                context.reads.awaited.wait_after(REREAD_SOON)
            } else {
                context.reads.routine.wait_after(REREAD)
            });
            loop {
                let condition = state.condition();
                reporter.set(condition.worst().cloned());
                self.set_condition(condition);
                tokio::select! {
                    () = &mut reread => break,
                    Ok(()) = member.changed() => break,
                    Ok(()) = default_config.changed() => if let Err(error) = state.configure() {
                        state.session = Err(error);
                    },
                    () = reporter.run() => {}
                    event = state.next_event() => match event {
                        SessionEvent::Unauthorized if !is_hurried => {
                            is_hurried = true;
                            reread = Box::pin(context.reads.rejected.wait_after(REREAD_SOON));
                        }
                        SessionEvent::Broken(name) => state.session = Err(ClusterError::Broken(name)),
                        SessionEvent::Evicted(error) => state.evict(error.to_string()),
                        SessionEvent::Changed | SessionEvent::Unauthorized => {}
                    },
                }
            }
        }
    }

    fn set_condition(&self, condition: ClusterCondition) {
        // The old one may be the last owner of a large inventory, and the probes take this lock.
        let old = std::mem::replace(&mut *self.condition.lock(), condition);
        drop(old);
    }
}

impl ActiveCluster<'_> {
    /// Reads the Cluster's ConfigMap and Secret, and makes the session fit them. After an error the session must end.
    async fn read(&mut self, member: &Member) -> Result<(), ClusterError> {
        let ClusterWorker {
            context,
            management,
            machines,
            ..
        } = self.worker;
        let cluster = &member.key;
        self.config.read(management, member).await;
        let config = self.configure()?;
        if Instant::now() < self.evicted_until {
            return Ok(());
        }
        let text = match kubeconfig::read(management, cluster).await {
            // An outage of the management cluster takes no credential away.
            Err(_) if self.session.is_ok() => return Ok(()),
            Err(error) => return Err(kubeconfig::unreadable(cluster, &error)),
            Ok(text) => text?,
        };
        let digest = digest(&text);
        if self.session.is_ok() && self.digest == digest {
            return Ok(());
        }
        self.digest = digest;
        let client = kubeconfig::vet(&text).await?;
        // EKS and GKE write a new token every few minutes, which is no reason to list everything again.
        if let Ok(session) = &self.session
            && session.workload.has_server_of(&client)
        {
            return session
                .workload
                .set_config(client)
                .map_err(kubeconfig::unusable);
        }
        let workload = Connection::with_options(client, context.limits.client_options())
            .map_err(kubeconfig::unusable)?;
        let machines = machines.subscribe(cluster);
        self.session = Ok(Session::start(
            context, cluster, workload, management, machines, &config,
        ));
        info!("serving the cluster");
        Ok(())
    }

    /// Returns the config in force. After an error the session must end.
    fn configure(&mut self) -> Result<Arc<ParsedConfig>, ClusterError> {
        let default = self.worker.context.default_config.borrow().clone();
        let config = self.config.in_force(&default)?;
        if let Ok(session) = &self.session {
            session.configure(&config);
        }
        Ok(config)
    }

    fn condition(&self) -> ClusterCondition {
        let session = match &self.session {
            Ok(session) => session,
            Err(error) => return ClusterCondition::without_session(error.clone()),
        };
        let kept =
            |error| ClusterError::InvalidConfig(format!("keeping the last good config: {error}"));
        ClusterCondition {
            outage: session.outage(),
            config_error: self.config.error().map(kept),
            publishing: session.publishing.borrow().clone(),
            controllers: Some(session.controllers.clone()),
        }
    }

    async fn next_event(&mut self) -> SessionEvent {
        match &mut self.session {
            Ok(session) => session.next_event().await,
            Err(_) => pending().await,
        }
    }

    fn evict(&mut self, cause: String) {
        if self.evicted_until.elapsed() > MAX_EVICTION {
            self.evictions.reset();
        }
        self.evicted_until = Instant::now() + self.evictions.delay();
        self.session = Err(ClusterError::Unreachable(cause));
    }
}
