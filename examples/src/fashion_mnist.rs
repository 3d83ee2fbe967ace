//! A sample of Fashion-MNIST, by Zalando Research. `data/README.md` has the credit and the format.

use std::io::Read;

use flate2::read::GzDecoder;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use ulpine::ndarray::{Array1, Array2, Axis};

/// The pixels of one image.
pub const PIXELS: usize = 28 * 28;

const TRAINING_IMAGES: usize = 1600;

/// Images as rows of pixels between 0 and 1, and their classes from 0 to 9.
pub type Labelled = (Array2<f32>, Array1<u8>);

/// 1,600 images to train on, and 400 held out.
pub fn load() -> (Labelled, Labelled) {
    let mut bytes = Vec::new();
    GzDecoder::new(&include_bytes!("../data/fashion.bin.gz")[..])
        .read_to_end(&mut bytes)
        .expect("the embedded sample is valid");
    let labelled = |records: &[[u8; 1 + PIXELS]]| {
        let pixel = |(row, col): (usize, usize)| f32::from(records[row][1 + col]) / 255.0;
        let images = Array2::from_shape_fn((records.len(), PIXELS), pixel);
        (images, records.iter().map(|record| record[0]).collect())
    };
    let (training, held_out) = bytes.as_chunks().0.split_at(TRAINING_IMAGES);
    (labelled(training), labelled(held_out))
}

/// Endless batches of `size` images, shuffled anew for each epoch.
pub fn batches(data: &Labelled, size: usize, seed: u64) -> impl Iterator<Item = Labelled> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut order: Vec<usize> = (0..data.1.len()).collect();
    let epoch = move || {
        order.shuffle(&mut rng);
        order.chunks_exact(size).map(<[usize]>::to_vec).collect::<Vec<_>>()
    };
    std::iter::repeat_with(epoch)
        .flatten()
        .map(|rows| (data.0.select(Axis(0), &rows), data.1.select(Axis(0), &rows)))
}

/// The share of rows whose largest logit is at their label.
pub fn accuracy(logits: &Array2<f32>, labels: &Array1<u8>) -> f64 {
    let is_right = |(row, &label): (ulpine::ndarray::ArrayView1<f32>, &u8)| {
        row.iter().filter(|&&logit| logit >= row[usize::from(label)]).count() == 1
    };
    let right = logits.rows().into_iter().zip(labels).map(is_right).filter(|&right| right);
    right.count() as f64 / labels.len() as f64
}
