//! The MLP's training step in candle.

use candle_core::{DType, Device, Tensor};
use candle_nn::{AdamW, Module, Optimizer, ParamsAdamW, VarBuilder, VarMap, linear, loss};
use ulpine_peers::{BATCH, PIXELS, Result, batches, serve};

fn main() -> Result<()> {
    let device = Device::Cpu;
    let tensors = |(pixels, labels): (Vec<f32>, Vec<u8>)| -> Result<_> {
        let labels = Tensor::from_vec(labels, BATCH, &device)?.to_dtype(DType::U32)?;
        Ok((Tensor::from_vec(pixels, (BATCH, PIXELS), &device)?, labels))
    };
    let batches = batches()?.into_iter().map(tensors).collect::<Result<Vec<_>>>()?;

    let params = VarMap::new();
    let builder = VarBuilder::from_varmap(&params, DType::F32, &device);
    let first = linear(PIXELS, 256, builder.pp("first"))?;
    let second = linear(256, 128, builder.pp("second"))?;
    let out = linear(128, 10, builder.pp("out"))?;
    let mut optimizer = AdamW::new(params.all_vars(), ParamsAdamW::default())?;
    serve(&batches, |(images, labels)| {
        let hidden = second.forward(&first.forward(images)?.relu()?)?.relu()?;
        let loss = loss::cross_entropy(&out.forward(&hidden)?, labels)?;
        optimizer.backward_step(&loss)?;
        Ok(loss.to_scalar()?)
    })
}
