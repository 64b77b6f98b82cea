//! A file of one node is damaged while the node is down.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::{Effect, Strike};
use crate::catalog::node_name;
use crate::clients::{keeper, patiently};

/// A keeper saves a snapshot only once its log has grown large, so the fault writes until there is one.
const BALLAST_BYTES: usize = 1_000_000;
const BALLAST_WRITES_PER_LOOK: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Log,
    Snapshot,
    Part,
}

#[derive(Clone, Copy)]
pub enum Damage {
    Truncate,
    Flip,
}

impl Target {
    /// `path` is relative to the data directory.
    fn includes(self, path: &Path) -> bool {
        let extension = path.extension().unwrap_or_default();
        match self {
            Target::Log => path.starts_with("keeper/log") && (extension == "log" || extension == "sst"),
            Target::Snapshot => path == Path::new("keeper/snapshot"),
            // data/<database>/<table>/<part>/<file>
            Target::Part => {
                let part = path.iter().nth(3).and_then(|name| name.to_str());
                let is_active = part.is_some_and(|name| name != "detached" && !name.starts_with("tmp_"));
                path.starts_with("data") && path.iter().count() == 5 && is_active
            }
        }
    }

    /// Its files that are not empty, in order.
    fn files(self, data_dir: &Path) -> Vec<PathBuf> {
        let (mut folders, mut files) = (vec![data_dir.to_owned()], Vec::new());
        while let Some(folder) = folders.pop() {
            // A running node removes files meanwhile.
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, Ok(metadata)) = (entry.path(), entry.metadata()) else { continue };
                if metadata.is_dir() {
                    folders.push(path);
                } else if metadata.len() > 0 && path.strip_prefix(data_dir).is_ok_and(|it| self.includes(it)) {
                    files.push(path);
                }
            }
        }
        files.sort();
        files
    }
}

impl Damage {
    /// Says what it did.
    fn inflict(self, path: &Path, random: &mut Rng) -> io::Result<String> {
        let file = File::options().read(true).write(true).open(path)?;
        let size = file.metadata()?.len();
        let at = random.u64(..size);
        match self {
            Damage::Truncate => file.set_len(at).map(|()| format!("cut from {size} to {at} bytes")),
            Damage::Flip => {
                let mut byte = [0];
                file.read_exact_at(&mut byte, at)?;
                file.write_all_at(&[byte[0] ^ (1 << random.u8(..8))], at)?;
                Ok(format!("a bit flipped in byte {at} of {size}"))
            }
        }
    }
}

impl Strike<'_> {
    pub(super) async fn damage(&mut self, target: Target, damage: Damage) -> Result<Effect> {
        let node = self.victim().await;
        let (data_dir, server) = (self.cluster.data_dir(node), self.cluster.ports(node).keeper());
        let has_target = async || {
            if target == Target::Snapshot && target.files(&data_dir).is_empty() {
                for _ in 0..BALLAST_WRITES_PER_LOOK {
                    keeper::write_through(server, "ballast", &vec![0; BALLAST_BYTES]).await?;
                }
            }
            ensure!(!target.files(&data_dir).is_empty(), "{} has no such file to damage", node_name(node));
            Ok(())
        };
        if let Err(error) = patiently(has_target).await {
            return Ok(Effect { is_real: false, description: format!("{error:#}") });
        }
        self.cluster.kill(&[node]).await?;
        let path = self.random.choice(target.files(&data_dir));
        let description = match &path {
            Some(path) => {
                let harm = damage.inflict(path, &mut self.random)?;
                format!("{} of {}: {harm}", path.strip_prefix(&data_dir)?.display(), node_name(node))
            }
            None => "the file to damage had gone".into(),
        };
        self.cluster.start(&[node]).await?;
        Ok(Effect { is_real: path.is_some(), description })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_targets_files_are_chosen_and_damage_changes_them() {
        let folder = tempfile::tempdir().unwrap();
        let wanted = ["keeper/log/000004.log", "keeper/snapshot", "data/default/t/0_1_2_1/id.bin"];
        for name in wanted.iter().chain(&["keeper/log/LOG", "data/default/t/tmp_1/id.bin", "data/default/t/parts.log"])
        {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, [0; 10]).unwrap();
        }
        for (target, name) in [Target::Log, Target::Snapshot, Target::Part].into_iter().zip(wanted) {
            assert_eq!(target.files(folder.path()), [folder.path().join(name)]);
        }
        let (path, mut random) = (folder.path().join(wanted[0]), Rng::with_seed(1));
        Damage::Flip.inflict(&path, &mut random).unwrap();
        assert_eq!(fs::read(&path).unwrap().iter().map(|byte| byte.count_ones()).sum::<u32>(), 1);
        Damage::Truncate.inflict(&path, &mut random).unwrap();
        assert!(fs::read(&path).unwrap().len() < 10);
    }
}
