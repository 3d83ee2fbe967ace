//! What the peers share: the MLP's data, and the protocol of `benches/src/bin/steps.rs`.

use std::error::Error;
use std::io::Read;
use std::time::Instant;

use flate2::read::GzDecoder;

pub const BATCH: usize = 64;
pub const PIXELS: usize = 784;
const BATCHES: usize = 25;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The pixels, between 0 and 1, and the labels of each batch of Fashion-MNIST.
pub fn batches() -> Result<Vec<(Vec<f32>, Vec<u8>)>> {
    let mut bytes = Vec::new();
    GzDecoder::new(&include_bytes!("../../../examples/data/fashion.bin.gz")[..])
        .read_to_end(&mut bytes)?;
    let batch = |records: &[[u8; 1 + PIXELS]]| {
        let pixels = records.iter().flat_map(|record| &record[1..]);
        let labels = records.iter().map(|record| record[0]);
        (pixels.map(|&pixel| f32::from(pixel) / 255.0).collect(), labels.collect())
    };
    Ok(bytes.as_chunks().0.chunks(BATCH).take(BATCHES).map(batch).collect())
}

/// Answers each line `mlp plain STEPS` with the seconds of each `step`, and the last one's loss.
pub fn serve<B>(batches: &[B], mut step: impl FnMut(&B) -> Result<f32>) -> Result<()> {
    let mut batches = batches.iter().cycle();
    for line in std::io::stdin().lines() {
        let line = line?;
        let steps = line.strip_prefix("mlp plain ").ok_or("expected `mlp plain STEPS`")?;
        let (mut seconds, mut loss) = (Vec::new(), 0.0);
        for batch in batches.by_ref().take(steps.parse()?) {
            let start = Instant::now();
            loss = step(batch)?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        println!(r#"{{"seconds": {seconds:?}, "loss": {loss}}}"#);
    }
    Ok(())
}
