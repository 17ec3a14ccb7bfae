//! How the time and skewer's own memory grow with the number of scenarios.

mod common;

use std::{
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use common::{Result, root, skewer, timed};

const CASES: [&str; 3] = [
    "atomic-to-map-list",
    "empty-object-becomes-null",
    "status-ratcheting",
];

fn peak_mib(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?;
    Some(kibibytes.parse::<f64>().ok()? / 1024.0)
}

fn main() -> Result<()> {
    timed(&mut skewer(&["fetch", "scenarios/status-ratcheting"]), &[0])?;
    for count in [30, 300] {
        let project = tempfile::tempdir()?;
        for (number, case) in CASES.iter().cycle().take(count).enumerate() {
            let copy = project.path().join(format!("scenarios/{number}-{case}"));
            fs::create_dir_all(&copy)?;
            for file in fs::read_dir(root().join("scenarios").join(case))?.flatten() {
                fs::copy(file.path(), copy.join(file.file_name()))?;
            }
        }
        let started = Instant::now();
        let mut peak = 0.0;
        let mut run = skewer(&["run", "--update"])
            .current_dir(&project)
            .stderr(Stdio::null())
            .spawn()?;
        while run.try_wait()?.is_none() {
            peak = peak_mib(run.id()).unwrap_or(peak);
            std::thread::sleep(Duration::from_millis(20));
        }
        if !run.wait()?.success() {
            return Err(format!("the run of {count} scenarios failed").into());
        }
        println!(
            "{count} scenarios: {:.1} s, at most {peak:.0} MiB",
            started.elapsed().as_secs_f64()
        );
    }
    Ok(())
}
