//! What a process has used, by Linux's own accounts.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use nix::{time::clock_getcpuclockid, unistd::Pid};

/// `USER_HZ`, which is the same on every common architecture.
const TICK: Duration = Duration::from_millis(10);

struct Stat {
    parent: u32,
    /// In user and kernel mode, of all its threads and the children that it has reaped.
    ticks: u32,
}

/// The CPU time of a process alone. Ticks would be too coarse for an idle one.
pub fn cpu(process: u32) -> Result<Duration> {
    Ok(clock_getcpuclockid(Pid::from_raw(process.cast_signed()))?.now()?.into())
}

/// The CPU time of a process and of its children, living or not.
pub fn family_cpu(process: u32) -> Result<Duration> {
    let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children = all.filter_map(|id| stat(id).ok()).filter(|stat| stat.parent == process);
    let family = children.chain([stat(process)?]);
    Ok(TICK * family.map(|stat| stat.ticks).sum::<u32>())
}

pub fn resident_mib(process: u32) -> Result<f64> {
    memory_mib(process, "VmRSS:")
}

pub fn peak_mib(process: u32) -> Result<f64> {
    memory_mib(process, "VmHWM:")
}

fn memory_mib(process: u32, label: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(label)?.strip_suffix("kB"));
    Ok(kib.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
}

fn stat(process: u32) -> Result<Stat> {
    let line = fs::read_to_string(format!("/proc/{process}/stat"))?;
    // Numbered as in proc_pid_stat(5). The second is the program's name, which may hold spaces.
    let fields: Vec<_> = line.rsplit(')').next().unwrap_or_default().split_whitespace().collect();
    let field = |number: usize| anyhow::Ok(fields.get(number - 3).context("a short stat")?.parse::<u32>()?);
    Ok(Stat { parent: field(4)?, ticks: (14..=17).map(field).sum::<Result<_>>()? })
}
