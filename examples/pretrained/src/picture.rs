//! Prepares an image file as timm does for `resnet18.a1_in1k`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageReader, ImageResult};
use ulpine::ndarray::Array4;

use crate::resnet18::SIDE;

/// The shorter side before cropping, so that the crop keeps 95% of it.
const RESIZED: u64 = SIDE as u64 * 100 / 95;
/// ImageNet's statistics, for red, green and blue.
const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
/// A thinner image would be enlarged to an absurd length.
const MOST_ELONGATED: u64 = 100;

/// A batch of one image, from a PNG or JPEG file: resized, cropped to its centre and normalised.
pub fn read(path: &Path) -> Result<Array4<f32>> {
    let image = decode(path).with_context(|| format!("{path:?} cannot be read as PNG or JPEG"))?;
    let (width, height) = resized(image.width(), image.height())?;
    let image = DynamicImage::from(image.into_rgb8());
    let pixels = image.resize_exact(width, height, FilterType::CatmullRom).into_rgb8();
    let (left, top) = (margin(width), margin(height));
    Ok(Array4::from_shape_fn((1, 3, SIDE, SIDE), |(_, channel, y, x)| {
        let level = f32::from(pixels[(left + x as u32, top + y as u32)][channel]) / 255.0;
        (level - MEAN[channel]) / DEVIATION[channel]
    }))
}

fn decode(path: &Path) -> ImageResult<DynamicImage> {
    ImageReader::open(path)?.with_guessed_format()?.decode()
}

fn resized(width: u32, height: u32) -> Result<(u32, u32)> {
    let (shorter, longer) = (u64::from(width.min(height)), u64::from(width.max(height)));
    ensure!(
        shorter > 0 && longer <= MOST_ELONGATED * shorter,
        "the image is {width} × {height}, but one side may be at most {MOST_ELONGATED} times the other"
    );
    let scaled = |side: u32| (u64::from(side) * RESIZED / shorter) as u32;
    Ok((scaled(width), scaled(height)))
}

/// What a centre crop cuts from the start of a side. A half goes to even, as in Python's `round`.
fn margin(side: u32) -> u32 {
    (f64::from(side - SIDE as u32) / 2.0).round_ties_even() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_margins_are_torchvisions() -> Result<()> {
        assert_eq!([resized(640, 480)?, resized(1, 3)?], [(313, 235), (235, 705)]);
        assert_eq!([235, 236, 237, 313].map(margin), [6, 6, 6, 44]);
        Ok(())
    }
}
