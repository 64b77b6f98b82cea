//! The flags that define disks, volumes and storage policies. Each is `name=value,option=value,...`.

use std::path::Path;
use std::sync::Arc;

use rafthouse_types::{Result, bail, error};

use super::{DEFAULT_STORAGE, Disk, Disks, NAME_BYTES_MAX, Policy, Volume};

const DEFAULT_MOVE_FACTOR: f64 = 0.1;
const UNITS: [(&str, u32); 4] = [("KiB", 10), ("MiB", 20), ("GiB", 30), ("TiB", 40)];

#[derive(Clone, Default)]
pub struct DiskFlags {
    pub disks: Vec<String>,
    pub volumes: Vec<String>,
    pub policies: Vec<String>,
}

struct Flag<'a> {
    name: &'a str,
    value: &'a str,
    options: Vec<(&'a str, &'a str)>,
}

impl DiskFlags {
    pub(super) fn parse(&self, data_dir: &Path) -> Result<Disks> {
        let mut all = parse_each("--disk", &self.disks, |flag| disk(flag, data_dir).map(Arc::new))?;
        if all.iter().all(|disk| disk.name != DEFAULT_STORAGE) {
            all.push(Arc::new(Disk { name: DEFAULT_STORAGE.into(), path: data_dir.into(), ..Disk::default() }));
        }
        all.sort_by_key(|disk| disk.name != DEFAULT_STORAGE);
        let mut disks = Disks { all, policies: Vec::new(), locks: Vec::new() };
        let volumes = parse_each("--volume", &self.volumes, |flag| volume(flag, &disks))?;
        disks.policies = parse_each("--storage-policy", &self.policies, |flag| policy(flag, &volumes, &disks))?;
        if disks.policy(DEFAULT_STORAGE).is_err() {
            let volumes = vec![Volume::of(&disks.all[0])];
            disks.policies.insert(0, Policy { name: DEFAULT_STORAGE.into(), volumes, move_factor: 0.0 });
        }
        Ok(disks)
    }
}

fn parse_each<T>(flag: &str, texts: &[String], parse: impl Fn(Flag) -> Result<T>) -> Result<Vec<T>> {
    let mut names = Vec::new();
    let parsed = texts.iter().map(|text| {
        let mut pairs = text.split(',').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let mut pairs = pairs.by_ref().map(|(name, value)| (name.trim(), value.trim()));
        let (name, value) = pairs.next().unwrap_or_default();
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        let parsed = if !is_plain || !(1..=NAME_BYTES_MAX).contains(&name.len()) {
            Err(error!(BAD_ARGUMENTS, "It must start with a name of up to {NAME_BYTES_MAX} letters, digits, _ and -"))
        } else if names.contains(&name) {
            Err(error!(BAD_ARGUMENTS, "{name} is defined twice"))
        } else {
            names.push(name);
            parse(Flag { name, value, options: pairs.collect() })
        };
        parsed.map_err(|cause| cause.context(format_args!("{flag} {text}")))
    });
    parsed.collect()
}

fn disk(Flag { name, value, options }: Flag, data_dir: &Path) -> Result<Disk> {
    let path = match (name, value) {
        (DEFAULT_STORAGE, "") => data_dir.into(),
        (DEFAULT_STORAGE, _) => bail!(BAD_ARGUMENTS, "The disk {name} is the data directory, and takes no path"),
        (_, "") => bail!(BAD_ARGUMENTS, "It needs a directory, as in {name}=/mnt/{name}"),
        _ => std::path::absolute(value)?,
    };
    let mut disk = Disk { name: name.into(), path, ..Disk::default() };
    for (option, value) in options {
        match option {
            "max_size_bytes" => disk.max_size_bytes = Some(size(value)?).filter(|&bytes| bytes > 0),
            "keep_free_space_bytes" => disk.keep_free_space_bytes = size(value)?,
            _ => bail!(BAD_ARGUMENTS, "The options are max_size_bytes and keep_free_space_bytes, not '{option}'"),
        }
    }
    Ok(disk)
}

fn volume(Flag { name, value, options }: Flag, disks: &Disks) -> Result<Volume> {
    let disks = members(value)?.map(|name| disks.disk(name).cloned()).collect::<Result<_>>()?;
    let mut volume = Volume { name: name.into(), disks, max_data_part_size_bytes: 0 };
    for (option, value) in options {
        match option {
            "max_data_part_size_bytes" => volume.max_data_part_size_bytes = size(value)?,
            _ => bail!(BAD_ARGUMENTS, "The only option is max_data_part_size_bytes, not '{option}'"),
        }
    }
    Ok(volume)
}

fn policy(Flag { name, value, options }: Flag, volumes: &[Volume], disks: &Disks) -> Result<Policy> {
    let volumes = members(value)?.map(|name| {
        let volume = volumes.iter().find(|volume| volume.name == name).cloned();
        let found = volume.or_else(|| disks.disk(name).ok().map(Volume::of));
        found.ok_or_else(|| error!(UNKNOWN_VOLUME, "This node has no volume or disk {name}"))
    });
    let volumes = volumes.collect::<Result<_>>()?;
    let mut policy = Policy { name: name.into(), volumes, move_factor: DEFAULT_MOVE_FACTOR };
    for (option, value) in options {
        match (option, value.parse()) {
            ("move_factor", Ok(factor @ 0.0..=1.0)) => policy.move_factor = factor,
            ("move_factor", _) => bail!(BAD_ARGUMENTS, "move_factor must be from 0 to 1, not '{value}'"),
            _ => bail!(BAD_ARGUMENTS, "The only option is move_factor, not '{option}'"),
        }
    }
    let is_repeated = |disk: &&Arc<Disk>| policy.disks().filter(|other| other.name == disk.name).count() > 1;
    if let Some(disk) = policy.disks().find(is_repeated) {
        bail!(BAD_ARGUMENTS, "It has the disk {} twice", disk.name);
    }
    Ok(policy)
}

fn members(list: &str) -> Result<impl Iterator<Item = &str>> {
    if list.is_empty() {
        bail!(BAD_ARGUMENTS, "It needs members, as in name=first+second");
    }
    Ok(list.split('+').map(str::trim))
}

fn size(text: &str) -> Result<u64> {
    let with_unit = UNITS.iter().find_map(|&(unit, shift)| Some((text.strip_suffix(unit)?, shift)));
    let (digits, shift) = with_unit.unwrap_or((text, 0));
    let bytes = digits.trim().parse::<u64>().ok().and_then(|count| count.checked_mul(1 << shift));
    bytes.ok_or_else(|| error!(BAD_ARGUMENTS, "'{text}' is not a whole number of bytes, KiB, MiB, GiB or TiB"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(disks: &str, volumes: &str, policies: &str) -> Result<Disks> {
        let [disks, volumes, policies] = [disks, volumes, policies].map(|it| it.split_terminator(';').map(Into::into));
        DiskFlags { disks: disks.collect(), volumes: volumes.collect(), policies: policies.collect() }
            .parse(Path::new("/data"))
    }

    #[test]
    fn a_policy_lists_volumes_or_lone_disks() {
        let disks = "a=/a, max_size_bytes=2 GiB;default,keep_free_space_bytes=7;b=/x=y";
        let disks = parse(disks, "hot=default+a,max_data_part_size_bytes=1KiB", "p=hot+b,move_factor=0.5").unwrap();
        let listed =
            disks.all.iter().map(|it| (it.path.to_str().unwrap(), it.max_size_bytes, it.keep_free_space_bytes));
        assert_eq!(Vec::from_iter(listed), [("/data", None, 7), ("/a", Some(2 << 30), 0), ("/x=y", None, 0)]);
        let Policy { volumes, move_factor, .. } = disks.policy("p").unwrap();
        let listed = volumes.iter().map(|it| (&*it.name, it.disks.len(), it.max_data_part_size_bytes));
        assert_eq!((Vec::from_iter(listed), *move_factor), (vec![("hot", 2, 1024), ("b", 1, 0)], 0.5));
    }

    #[test]
    fn a_mistake_is_named() {
        for (disks, volumes, policies, expected) in [
            ("/mnt/a", "", "", "start with a name"),
            ("a", "", "", "needs a directory"),
            ("a=/a;a=/b", "", "", "twice"),
            ("default=/a", "", "", "no path"),
            ("a=/a,size=1", "", "", "'size'"),
            ("a=/a,max_size_bytes=1.5GiB", "", "", "'1.5GiB'"),
            ("a=/a,max_size_bytes=99999999999TiB", "", "", "whole number"),
            ("", "v=a", "", "no disk a"),
            ("", "v", "", "needs members"),
            ("", "", "p=default+x", "no volume or disk x"),
            ("", "v=default", "p=v+default", "default twice"),
            ("", "", "p=default,move_factor=NaN", "from 0 to 1"),
        ] {
            let message = parse(disks, volumes, policies).err().unwrap().message;
            assert!(message.starts_with("--") && message.contains(expected), "{message}");
        }
    }
}
