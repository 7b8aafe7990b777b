//! What a process has used, from Linux's `/proc`.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// `USER_HZ`, which is the same on every common architecture.
const TICK: Duration = Duration::from_millis(10);

struct Stat {
    parent: u32,
    /// In user and kernel mode, of all its threads.
    own_ticks: u32,
    reaped_children_ticks: u32,
}

/// The CPU time of a process alone.
pub fn cpu(process: u32) -> Result<Duration> {
    Ok(TICK * stat(process)?.own_ticks)
}

/// The CPU time of a process and of its children, living or not.
pub fn family_cpu(process: u32) -> Result<Duration> {
    let all = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let children = all.filter_map(|id| stat(id).ok()).filter(|stat| stat.parent == process);
    let family = children.chain([stat(process)?]);
    Ok(TICK * family.map(|stat| stat.own_ticks + stat.reaped_children_ticks).sum::<u32>())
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
    Ok(Stat {
        parent: field(4)?,
        own_ticks: field(14)? + field(15)?,
        reaped_children_ticks: field(16)? + field(17)?,
    })
}
