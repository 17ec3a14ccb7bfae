//! `skewer check` on the CRDs in `SKEWER_BENCH_NEW`, from those in `SKEWER_BENCH_OLD`, and on ten
//! copies of them.

mod common;

use std::{fs, path::Path};

use common::{Result, skewer, timed};
use serde_json::Value;

/// Copies the CRDs in a folder. Each copy has API groups of its own.
fn copy(from: &Path, to: &Path, copies: usize) -> Result<()> {
    fs::create_dir_all(to)?;
    for file in fs::read_dir(from)?.flatten() {
        let crd: Value = serde_saphyr::from_str(&fs::read_to_string(file.path())?)?;
        for number in 0..copies {
            let mut crd = crd.clone();
            let group = format!(
                "copy{number}.{}",
                crd["spec"]["group"].as_str().unwrap_or_default()
            );
            let name = format!(
                "{}.{group}",
                crd["spec"]["names"]["plural"].as_str().unwrap_or_default()
            );
            crd["spec"]["group"] = group.into();
            crd["metadata"]["name"] = name.as_str().into();
            fs::write(to.join(format!("{name}.json")), crd.to_string())?;
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let [Ok(old), Ok(new)] = ["SKEWER_BENCH_OLD", "SKEWER_BENCH_NEW"].map(std::env::var) else {
        println!(
            "check was not measured: set SKEWER_BENCH_OLD and SKEWER_BENCH_NEW to folders with a \
             CRD in each file"
        );
        return Ok(());
    };
    timed(&mut skewer(&["fetch"]), &[0])?;
    for copies in [1, 10] {
        let folder = tempfile::tempdir()?;
        copy(Path::new(&old), &folder.path().join("old"), copies)?;
        copy(Path::new(&new), &folder.path().join("new"), copies)?;
        let (seconds, output) = timed(
            skewer(&["check", "new", "--from", "old", "--json"]).current_dir(&folder),
            &[0, 1],
        )?;
        let report: Value = serde_json::from_slice(&output.stdout)?;
        println!("{}: {seconds:.1} s", report["summary"]);
    }
    Ok(())
}
