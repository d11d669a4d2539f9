//! The hosts, and the kubelets and controllers that report them.

use std::net::IpAddr;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use nodevet::{
    commands::suggest,
    config_file,
    policy::{
        AddressType, CacheState, Entry, Fact, Gate, Identity, Machine, MachineApi, MachineId, Node,
        NodeName, Role,
    },
};

use super::{
    checker,
    event::Event,
    host::{Host, Power},
    platform::{BRIDGE_IP, Machines, Platform, Reporter},
};
use crate::memory::{CLOUD_USER, MemoryCluster, Response, entries, sans, typed_values};

const MAX_HOSTS: usize = 9;
/// Few, so that each is soon another host's.
const LEASES: std::ops::Range<u8> = 21..32;
/// A first try, and three retries.
const ROUNDS: usize = 4;

pub struct World<'p> {
    pub platform: &'p Platform,
    pub api: MemoryCluster,
    pub hosts: Vec<Host>,
    pub liar: Option<usize>,
    /// What the liar keeps asking for.
    pub wanted: Option<String>,
    pub refused_lies: usize,
    pub story: Vec<String>,
    /// Which Machine gave which node name.
    pub given: Vec<(MachineId, NodeName)>,
    vip_holder: usize,
    /// The approved client CSRs, and what nodevet has saved of them.
    csrs: Vec<Identity>,
    saved: Vec<Identity>,
    random: Rng,
}

impl<'p> World<'p> {
    pub fn new(platform: &'p Platform) -> Self {
        let api = MemoryCluster::new(
            config_file::parse(platform.config).unwrap(),
            Timestamp::constant(1_800_000_000, 0),
        );
        let mut world = Self {
            platform,
            api,
            hosts: Vec::new(),
            liar: None,
            wanted: None,
            refused_lies: 0,
            story: Vec::new(),
            given: Vec::new(),
            vip_holder: 0,
            csrs: Vec::new(),
            saved: Vec::new(),
            random: Rng::with_seed(0),
        };
        world.set_facts();
        world
    }

    /// Checks safety after every event. With no liar, it then checks liveness.
    pub fn play(&mut self, seed: u64, events: &[Event]) -> Result<(), String> {
        self.install()?;
        self.random.seed(seed);
        for event in events {
            self.api.now += SignedDuration::from_secs(2);
            self.happen(*event)?;
            self.ask_for_the_lie()?;
        }
        if self.liar.is_some() {
            return Ok(());
        }
        self.tell("Nothing more happens.");
        self.api.is_webhook_up = true;
        for host in self
            .hosts
            .iter_mut()
            .filter(|host| host.power == Power::Off)
        {
            host.power = Power::On;
        }
        self.settle()?;
        if checker::may_wait_for_a_dead_node(self) {
            self.happen(Event::Wait { minutes: 10 })?;
            self.settle()?;
        }
        checker::liveness(self)
    }

    /// Two control-plane hosts and three workers have run for a day.
    fn install(&mut self) -> Result<(), String> {
        for index in 0..5 {
            self.add_host(None, None, index < 2);
        }
        if self.platform.machines == Machines::Stale {
            for index in 0..5 {
                self.hosts[index].first_ip = self.platform.ip(40 + index as u8);
            }
        }
        self.settle()?;
        self.happen(Event::Wait { minutes: 24 * 60 })?;
        self.happen(Event::DeleteCsrs)?;
        if self.platform.is_suggested {
            let suggest = || {
                let yaml = suggest::config_for(&mut self.api.cluster, self.api.now).unwrap();
                config_file::parse(&yaml).unwrap()
            };
            self.api.config = self.platform.suggestion.get_or_init(suggest).clone();
            self.api.route = MemoryCluster::new(self.api.config.clone(), self.api.now).route;
        }
        self.story.clear();
        let hosts: Vec<_> = self
            .hosts
            .iter()
            .map(|host| format!("{} has {}", host.name, host.ip))
            .collect();
        self.tell(hosts.join(", "));
        Ok(())
    }

    fn settle(&mut self) -> Result<(), String> {
        for _ in 0..ROUNDS {
            let mut order: Vec<_> = (0..self.hosts.len()).collect();
            self.random.shuffle(&mut order);
            self.api.now += SignedDuration::from_secs(10);
            for index in &order {
                self.run_machine_controller(*index);
            }
            for index in order {
                self.run_kubelet(index)?;
                self.run_cloud_controller(index);
            }
        }
        Ok(())
    }

    pub fn tell(&mut self, line: impl Into<String>) {
        self.story.push(line.into());
    }

    /// The host that a number picks. `usize::MAX` picks the newest.
    pub fn pick(&self, number: usize) -> usize {
        let alive: Vec<_> = (0..self.hosts.len())
            .filter(|index| self.hosts[*index].power != Power::Destroyed)
            .collect();
        alive[if number == usize::MAX {
            alive.len() - 1
        } else {
            number % alive.len()
        }]
    }

    fn happen(&mut self, event: Event) -> Result<(), String> {
        match event {
            Event::Join => self.add_host(None, None, false),
            Event::NewLease(host) => {
                let ip = self.free_ip();
                self.renumber(self.pick(host), ip);
            }
            Event::Swap(one, other) => self.swap(one, other),
            Event::PowerOff(host) => self.power_off(self.pick(host), true),
            Event::PowerOn(host) => self.power_on(self.pick(host)),
            Event::PowerCut {
                swapped,
                is_noticed,
            } => {
                let alive: Vec<_> = (0..self.hosts.len())
                    .map(|number| self.pick(number))
                    .collect();
                for index in &alive {
                    self.power_off(*index, is_noticed);
                }
                self.swap(swapped.0, swapped.1);
                for index in alive {
                    self.power_on(index);
                }
            }
            Event::Replace {
                host,
                reuses_name,
                reuses_ip,
            } => self.replace(self.pick(host), reuses_name, reuses_ip),
            Event::CleanUp => self.clean_up(),
            Event::MoveVip(host) => self.vip_holder = host % 2,
            Event::WebhookDown | Event::WebhookUp => {
                self.api.is_webhook_up = matches!(event, Event::WebhookUp);
                self.tell(format!("{event:?}"));
            }
            Event::RestartNodevet => self.restart_nodevet(),
            Event::DeleteCsrs => {
                for identity in std::mem::take(&mut self.csrs) {
                    self.save(&identity);
                    self.api.cluster.set_identity(&identity.key, None);
                }
                self.tell("The approved CSRs are deleted.");
            }
            Event::Wait { minutes } => {
                self.api.now += SignedDuration::from_mins(minutes);
                self.tell(format!("{minutes} minutes pass."));
            }
            Event::Kubelet(host) => self.run_kubelet(self.pick(host))?,
            Event::MachineController(host) => self.run_machine_controller(self.pick(host)),
            Event::CloudController(host) => self.run_cloud_controller(self.pick(host)),
            Event::Lie(lie) => self.lie(lie)?,
        }
        Ok(())
    }

    fn set_facts(&mut self) {
        let facts = vec![
            Fact::ServiceNetwork("10.96.0.0/12".parse().unwrap()),
            Fact::ApiServerIp(self.platform.ip(self.platform.vip)),
        ];
        self.api.cluster.set_facts("facts".into(), facts);
    }

    fn free_ip(&mut self) -> IpAddr {
        let is_free = |ip: &IpAddr| {
            self.hosts
                .iter()
                .all(|host| host.power == Power::Destroyed || host.ip != *ip)
        };
        let free: Vec<_> = LEASES
            .map(|last| self.platform.ip(last))
            .filter(is_free)
            .collect();
        self.random.choice(free).unwrap()
    }

    pub fn add_host(&mut self, name: Option<String>, ip: Option<IpAddr>, is_control_plane: bool) {
        if self
            .hosts
            .iter()
            .filter(|host| host.power != Power::Destroyed)
            .count()
            >= MAX_HOSTS
        {
            return;
        }
        let number = self.hosts.len() as u8;
        let group = match number {
            _ if is_control_plane => "cp",
            2 | 3 | 6 | 8 if self.platform.machines == Machines::SomeEmpty => "pool",
            _ => "worker",
        };
        let name = name.unwrap_or_else(|| format!("{group}-{number}"));
        let ip = ip.unwrap_or_else(|| self.free_ip());
        let first_ip = if self.platform.machines == Machines::Stale && self.random.bool() {
            self.platform.ip(self.random.u8(LEASES))
        } else {
            ip
        };
        self.tell(format!("A new host, {name}, has {ip}."));
        self.hosts.push(Host {
            number,
            name,
            is_control_plane,
            ip,
            former_ip: ip,
            first_ip,
            power: Power::On,
            machine: None,
            has_identity: false,
            is_identity_for_its_machine: false,
            is_labelled: false,
            is_registered: false,
            node_uid: None,
            guest_lie: None,
            cloud_ips: Vec::new(),
            former_list: Box::default(),
            has_written_unseen: false,
        });
    }

    fn renumber(&mut self, index: usize, ip: IpAddr) {
        let host = &mut self.hosts[index];
        host.former_ip = std::mem::replace(&mut host.ip, ip);
        let line = format!("{} gets {ip}.", host.name);
        self.tell(line);
    }

    fn swap(&mut self, one: usize, other: usize) {
        let [one, other] = [one, other].map(|number| self.pick(number));
        let [its_ip, others_ip] = [one, other].map(|index| self.hosts[index].ip);
        self.renumber(one, others_ip);
        self.renumber(other, its_ip);
    }

    fn power_off(&mut self, index: usize, is_noticed: bool) {
        self.hosts[index].power = Power::Off;
        self.hosts[index].is_registered = false;
        if is_noticed
            && let Some(node) = self
                .node_of(index)
                .filter(|node| node.is_ready || node.is_starting)
        {
            // kube-controller-manager writes this as the cloud controller's user.
            let node = Node {
                is_ready: false,
                is_starting: false,
                not_ready_since: Some(self.api.now),
                ..node.clone()
            };
            self.tell(format!("{} goes off, and stops being Ready.", node.name));
            self.api.update(CLOUD_USER, node);
        }
    }

    fn power_on(&mut self, index: usize) {
        self.hosts[index].power = Power::On;
    }

    fn replace(&mut self, index: usize, reuses_name: bool, reuses_ip: bool) {
        if self.hosts[index].is_control_plane || self.liar == Some(index) {
            return;
        }
        self.power_off(index, true);
        self.api.now += SignedDuration::from_secs(1);
        self.hosts[index].power = Power::Destroyed;
        self.tell(format!("{} is destroyed.", self.hosts[index].name));
        if let Some(machine) = self.machine_of(index) {
            self.api.store_machine(Machine {
                is_deleting: true,
                ..machine.clone()
            });
        }
        let name = self.hosts[index].name.clone();
        // With a cloud or Machines the old Node has another providerID, and must go before its name is used again.
        if reuses_name
            && (self.platform.machines != Machines::Absent
                || self.platform.reporter != Reporter::Kubelet)
        {
            self.api.cluster.set_node(name.parse().unwrap(), None);
        }
        self.add_host(
            reuses_name.then_some(name),
            reuses_ip.then_some(self.hosts[index].ip),
            false,
        );
    }

    fn clean_up(&mut self) {
        for index in 0..self.hosts.len() {
            if self.hosts[index].power != Power::Destroyed {
                continue;
            }
            let name = &self.hosts[index].name;
            let is_name_in_use = self
                .hosts
                .iter()
                .any(|host| host.power != Power::Destroyed && host.name == *name);
            if !is_name_in_use {
                self.api.cluster.set_node(name.parse().unwrap(), None);
            }
            if let Some(id) = self.hosts[index].machine.take() {
                self.api.cluster.set_machine(id, None);
            }
        }
        self.tell("What is left of destroyed hosts is deleted.");
    }

    /// nodevet lists everything again, in any order, and has only the identities that it saved or that CSRs show.
    fn restart_nodevet(&mut self) {
        let old = std::mem::take(&mut self.api.cluster);
        self.set_facts();
        let mut nodes: Vec<_> = old.nodes().cloned().collect();
        self.random.shuffle(&mut nodes);
        for node in nodes {
            self.api.store(node);
        }
        for machine in old.machines(self.platform.api) {
            self.api.store_machine(machine.clone());
        }
        for identity in self.csrs.iter().chain(&self.saved) {
            self.api
                .cluster
                .set_identity(&identity.key, Some(identity.clone()));
        }
        self.tell("nodevet restarts.");
    }

    fn save(&mut self, identity: &Identity) {
        if let Some(pinned) = self.api.view().pin_identity(identity) {
            self.api
                .cluster
                .set_identity(&pinned.key, Some(pinned.clone()));
            self.saved.push(pinned);
        }
    }

    pub fn node_of(&self, index: usize) -> Option<&Node> {
        let host = &self.hosts[index];
        self.api
            .node(&host.name)
            .filter(|node| host.node_uid.as_ref() == Some(&node.uid))
    }

    pub fn machine_of(&self, index: usize) -> Option<&Machine> {
        self.api
            .cluster
            .machine(self.hosts[index].machine.as_ref()?)
    }

    /// The addresses of a host's interfaces, as `Type=value`.
    fn interfaces(&self, index: usize, ip: IpAddr) -> String {
        let host = &self.hosts[index];
        let mut list = format!("InternalIP={ip}");
        if self.platform.reports_vip && self.vip_holder == index {
            list += &format!(" InternalIP={}", self.platform.ip(self.platform.vip));
        }
        if self.platform.has_bridge {
            list += &format!(" InternalIP={BRIDGE_IP}");
        }
        list + &format!(" Hostname={}", host.name)
    }

    fn second_nic(&self, index: usize) -> String {
        match self.platform.second_subnet {
            Some([a, b, c]) => format!("InternalIP={a}.{b}.{c}.{}", 10 + self.hosts[index].number),
            None => String::new(),
        }
    }

    pub fn run_machine_controller(&mut self, index: usize) {
        let host = &self.hosts[index];
        if self.platform.machines == Machines::Absent
            || host.power == Power::Destroyed
            || self.liar == Some(index) && host.machine.is_none()
        {
            return;
        }
        let dns = format!("InternalDNS={}", host.dns_name());
        let list = match self.platform.machines {
            Machines::SomeEmpty if host.name.starts_with("pool") => String::new(),
            Machines::Stale => format!(
                "{} InternalIP={} Hostname={} {dns}",
                self.second_nic(index),
                host.first_ip,
                host.name
            ),
            Machines::GuestReported => format!(
                "{} {dns} {}",
                self.interfaces(index, host.ip),
                host.guest_lie.as_deref().unwrap_or_default()
            ),
            _ => format!(
                "{} InternalIP={} Hostname={} {dns}",
                self.second_nic(index),
                host.ip,
                host.name
            ),
        };
        let provider_id = host.provider_id();
        let role = Some(if host.is_control_plane {
            Role::ControlPlane
        } else {
            Role::Worker
        });
        let id = MachineId {
            name: format!("m{}", host.number).into(),
            namespace: "machines".into(),
            api: self.platform.api,
        };
        let old = self.machine_of(index).cloned();
        let mut machine = old.clone().unwrap_or_else(|| Machine {
            uid: self.api.next_uid(),
            role,
            provider_id: Some(provider_id.into()),
            created: Some(self.api.now),
            ..crate::blank_machine(id)
        });
        machine.addresses = typed_values(&list)
            .flat_map(|(kind, value)| Vec::from_iter(Machine::usable(kind, &value)))
            .collect();
        let node = self
            .api
            .cluster
            .nodes()
            .find(|node| node.provider_id == machine.provider_id);
        machine.node = machine.node.or(node.map(|node| node.name.clone()));
        if old.as_ref() != Some(&machine) {
            self.tell(format!(
                "Machine {} has nodeRef {:?} and lists: {list}",
                machine.id.name,
                machine.node.as_ref().map(NodeName::as_str)
            ));
            self.hosts[index].machine = Some(machine.id.clone());
            self.api.store_machine(machine);
        }
    }

    /// It writes only a list that differs from the stored one, for the host that the Node's providerID names.
    pub fn run_cloud_controller(&mut self, index: usize) {
        let Some(node) = self.node_of(index) else {
            return;
        };
        let instance = self
            .hosts
            .iter()
            .position(|host| node.provider_id.as_deref() == Some(&host.provider_id()));
        let Some(instance) =
            instance.filter(|instance| self.hosts[*instance].power != Power::Destroyed)
        else {
            return;
        };
        let host = &self.hosts[instance];
        let list = match self.platform.reporter {
            Reporter::Kubelet => return,
            Reporter::CloudFromGuest => format!(
                "{} {}",
                self.interfaces(instance, host.ip),
                host.guest_lie.as_deref().unwrap_or_default()
            ),
            // With --node-ip it reports just that.
            Reporter::Cloud if !node.provided_ips.is_empty() => {
                format!("InternalIP={} Hostname={}", host.ip, node.name)
            }
            Reporter::Cloud => {
                let second = if self.platform.reports_second_nic {
                    self.second_nic(instance)
                } else {
                    String::new()
                };
                let pod = if self.platform.has_pod_ips {
                    format!("InternalIP={}", self.platform.ip(100 + host.number))
                } else {
                    String::new()
                };
                let nics = if self.platform.is_suggested {
                    format!("InternalIP={} {second}", host.ip)
                } else {
                    format!("{second} InternalIP={}", host.ip)
                };
                format!(
                    "{nics} {pod} InternalDNS={} Hostname={}",
                    host.dns_name(),
                    node.name
                )
            }
        };
        let addresses = entries(&list);
        if *node.addresses == addresses {
            return;
        }
        let former_list = node.addresses.clone();
        let node = Node {
            addresses: addresses.into(),
            ..node.clone()
        };
        self.hosts[index].former_list = former_list;
        let written: Vec<_> = node.ips().collect();
        self.write(CLOUD_USER, node);
        if self
            .node_of(index)
            .is_some_and(|node| node.ips().eq(written.iter().copied()))
        {
            self.hosts[index].cloud_ips = written;
            self.hosts[index].is_labelled = self.api.is_webhook_up;
            self.hosts[index].has_written_unseen = false;
        }
    }

    /// One pass: gets an identity, registers, reports its status, and asks for a serving certificate.
    fn run_kubelet(&mut self, index: usize) -> Result<(), String> {
        if self.hosts[index].power != Power::On || self.liar == Some(index) {
            return Ok(());
        }
        if !self.hosts[index].has_identity {
            let name = self.hosts[index].name.clone();
            self.hosts[index].has_identity = self.ask_for_identity(&name)?;
            self.hosts[index].is_identity_for_its_machine = self.machine_of(index).is_some();
            return Ok(());
        }
        if !self.hosts[index].is_registered && !self.register(index) {
            return Ok(());
        }
        let Some(node) = self.node_of(index) else {
            return Ok(());
        };
        let addresses = match self.platform.reporter {
            Reporter::Kubelet => entries(&self.interfaces(index, self.hosts[index].ip)).into(),
            _ => node.addresses.clone(),
        };
        let node = Node {
            addresses,
            provided_ips: self.node_ip(index).into(),
            is_ready: true,
            is_starting: false,
            not_ready_since: None,
            ..node.clone()
        };
        self.write(&self.hosts[index].user(), node);
        self.ask_for_stored_addresses(index).map(drop)
    }

    /// Where a trusted cloud controller stands in for Machines, every other kubelet has --node-ip.
    fn node_ip(&self, index: usize) -> Vec<IpAddr> {
        let host = &self.hosts[index];
        let has_cloud_alone =
            self.platform.machines == Machines::Absent && self.platform.reporter == Reporter::Cloud;
        if has_cloud_alone && host.number % 2 == 1 {
            vec![host.ip]
        } else {
            Vec::new()
        }
    }

    fn register(&mut self, index: usize) -> bool {
        let host = &self.hosts[index];
        let node_ip = self.node_ip(index);
        let list = if self.platform.reporter == Reporter::Kubelet || !node_ip.is_empty() {
            self.interfaces(index, host.ip)
        } else {
            format!("Hostname={}", host.name)
        };
        let has_provider = self.platform.machines != Machines::Absent
            || self.platform.reporter != Reporter::Kubelet;
        let provider_id = has_provider.then(|| host.provider_id().into());
        let is_control_plane = host.is_control_plane;
        let node = Node {
            provider_id,
            provided_ips: node_ip.into(),
            is_control_plane,
            ..self.api.new_node(&self.hosts[index].name, entries(&list))
        };
        self.create(index, node)
    }

    pub fn create(&mut self, index: usize, node: Node) -> bool {
        let line = format!("{} registers with {}", node.name, spelled(&node.addresses));
        let response = self.api.create(&self.hosts[index].user(), node);
        self.tell(format!("{line}: {response:?}"));
        let host = &mut self.hosts[index];
        // After a 403 a kubelet falls back to the Node that exists.
        host.node_uid = self.api.node(&host.name).map(|node| node.uid.clone());
        host.is_registered = host.node_uid.is_some();
        host.is_registered
    }

    pub fn write(&mut self, user: &str, node: Node) {
        let before = self.api.node(node.name.as_str()).cloned();
        let name = node.name.clone();
        let line = format!(
            "{} writes {} to {name}",
            if user == CLOUD_USER {
                "The cloud"
            } else {
                "The kubelet"
            },
            spelled(&node.addresses)
        );
        let response = self.api.update(user, node);
        if matches!(response, Response::Denied(_))
            || self.api.node(name.as_str()) != before.as_ref()
        {
            self.tell(format!("{line}: {response:?}"));
        }
    }

    /// nodevet approves it, or else kube-controller-manager does if the webhook lets it in.
    pub fn ask_for_identity(&mut self, name: &str) -> Result<bool, String> {
        let node: NodeName = name.parse().unwrap();
        let identity = if self.platform.api == MachineApi::OpenShift
            && self.platform.machines != Machines::Absent
        {
            let verdict = self.api.decide(self.api.csr(Gate::Client, &node, &[]));
            if !verdict.is_clean() {
                self.tell(format!("The client CSR waits: {verdict}"));
                return Ok(false);
            }
            checker::approved_identity(self, &node, &verdict.matched.candidates[0])?;
            self.given
                .push((verdict.matched.candidates[0].clone(), node.clone()));
            self.api.record_identity(&node, Some(&verdict))
        } else {
            let is_running = self
                .hosts
                .iter()
                .any(|host| host.name == name && host.power == Power::On && host.is_registered);
            if self.api.is_webhook_up
                && !self
                    .api
                    .view()
                    .review_join(&node, is_running, CacheState::Current)
                    .unwrap()
                    .is_clean()
            {
                return Ok(false);
            }
            checker::admitted_token(self, name)?;
            self.api.record_identity(&node, None)
        };
        self.tell(format!("The identity {name} is given."));
        self.save(&identity);
        self.csrs.push(identity);
        Ok(true)
    }

    /// Returns why the CSR waits, if it does.
    pub fn ask_for_stored_addresses(&mut self, index: usize) -> Result<Option<String>, String> {
        let Some(node) = self.node_of(index) else {
            return Ok(Some("it has no Node".into()));
        };
        let stored = node
            .addresses
            .iter()
            .filter(|entry| entry.kind != AddressType::Other);
        let texts: Vec<_> = stored.map(Entry::text).collect();
        self.ask_for(index, &texts)
    }

    pub fn ask_for(&mut self, index: usize, texts: &[String]) -> Result<Option<String>, String> {
        let name = self.hosts[index].name.parse().unwrap();
        let verdict = self
            .api
            .decide(self.api.csr(Gate::Serving, &name, &sans(texts)));
        if !verdict.is_clean() {
            return Ok(Some(verdict.to_string()));
        }
        for text in texts {
            checker::approved_san(self, index, text)
                .map_err(|why| format!("{name} gets a certificate for {text}, which {why}"))?;
        }
        Ok(None)
    }
}

fn spelled(entries: &[Entry]) -> String {
    format!(
        "[{}]",
        entries
            .iter()
            .map(Entry::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    )
}
