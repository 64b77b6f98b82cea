//! The command lines of rafthouse and of ZooKeeper. Both reach their peers only through the proxies.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::ports::PeerPort;
use super::{Cluster, FOUNDERS};
use crate::catalog::{System, node_name};
use crate::clients::PATIENCE;

impl Cluster {
    pub(super) fn command(&self, node: usize) -> Result<Command> {
        match self.options.system {
            System::Rafthouse => Ok(self.rafthouse(node)),
            System::Zookeeper => self.zookeeper(node),
        }
    }

    pub(super) fn peer_ports(&self, node: usize) -> Vec<PeerPort> {
        match self.options.system {
            System::Rafthouse => vec![self.ports(node).peer()],
            System::Zookeeper => vec![self.ports(node).peer(), self.ports(node).election()],
        }
    }

    /// Founders are servers, and later nodes are keepers that join them and ask for five voters.
    fn rafthouse(&self, node: usize) -> Command {
        let (ports, mut command) = (self.ports(node), Command::new(&self.options.program));
        let founders: Vec<_> = (0..FOUNDERS).map(|it| self.ports(it).peer().proxy.to_string()).collect();
        if node < FOUNDERS {
            command
                .args(["server", "--peers", &founders.join(",")])
                .arg(format!("--tcp-port={}", ports.native().port()));
            // The `distributed` workload's shards: the last founder, and the others.
            let (own, other) = if node == FOUNDERS - 1 { (2, 1) } else { (1, 2) };
            command.args([format!("--macro=own_shard={own}"), format!("--macro=other_shard={other}")]);
        } else {
            command.args(["keeper", "--voters=5", "--join", &founders[node % FOUNDERS]]);
        }
        command.arg("--data-dir").arg(self.data_dir(node)).env("RUST_BACKTRACE", "1").args([
            format!("--name={}", node_name(node)),
            format!("--http-port={}", ports.http().port()),
            format!("--keeper-port={}", ports.keeper().port()),
            format!("--peer-port={}", ports.peer().own.port()),
            format!("--advertise={}", ports.peer().proxy),
        ]);
        command
    }

    /// A short tick gives it failure detection on the scale of the faults.
    fn zookeeper(&self, node: usize) -> Result<Command> {
        let data_dir = self.data_dir(node);
        let mut config = format!(
            "tickTime=400\ninitLimit=15\nsyncLimit=4\nmaxClientCnxns=0\nadmin.enableServer=false\n\
             clientPortAddress=127.0.0.1\nclientPort={}\ndataDir={}\n",
            self.ports(node).keeper().port(),
            data_dir.display()
        );
        for other in 0..FOUNDERS {
            let reach = |port: PeerPort| if other == node { port.own } else { port.proxy };
            let (quorum, election) = (reach(self.ports(other).peer()), reach(self.ports(other).election()));
            writeln!(config, "server.{}={quorum}:{}", other + 1, election.port())?;
        }
        fs::create_dir_all(&data_dir)?;
        fs::write(data_dir.join("myid"), format!("{}\n", node + 1))?;
        fs::write(self.file(node, "cfg"), config)?;
        let mut command = Command::new("java");
        command.args(["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
        command.args(["-Djava.net.preferIPv4Stack=true", "-Dzookeeper.jmx.log4j.disable=true", "-cp"]);
        // Without a binding for SLF4J, it logs nothing.
        let class_path = format!("{}:/usr/share/java/slf4j-simple.jar", self.options.program.display());
        command.arg(class_path).arg("org.apache.zookeeper.server.quorum.QuorumPeerMain");
        command.arg(self.file(node, "cfg"));
        Ok(command)
    }

    /// Runs `rafthouse members`, and gives its output.
    pub async fn members(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.options.program);
        command.arg("members").args(arguments).arg(format!("--node={}", self.ports(0).peer().own)).kill_on_drop(true);
        let output = tokio::time::timeout(PATIENCE, command.output()).await.context("`members` hangs")??;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`members {}` failed: {}", arguments.join(" "), complaint.trim());
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
