//! How many orders a second a race runs, with built-in actors on the process back end.

use std::time::Instant;

use skewer::{Harness, Minor, Scenario};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scenario = Scenario::load(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/benches/three-writers.scenario.yaml"
    ))?;
    let harness = Harness::new()?;
    let started = Instant::now();
    let replay = harness.replay(&scenario, Minor::new(34)).await?;
    let seconds = started.elapsed().as_secs_f64();
    let search = replay
        .transcript()
        .lines()
        .find_map(|line| line.trim().strip_prefix("search: complete, "));
    let orders: f64 = search
        .and_then(|text| text.strip_suffix(" orders"))
        .ok_or_else(|| format!("{replay:?}"))?
        .parse()?;
    println!(
        "{orders} orders in {seconds:.1} s, boot and solo runs included: {:.1} orders a second",
        orders / seconds
    );
    Ok(())
}
