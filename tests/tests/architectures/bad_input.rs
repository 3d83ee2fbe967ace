//! Mistakes that only tracing can find give an error with the user's line.

use ndarray::{Array, array};
use ulpine::prelude::*;
use ulpine::{Error, Limits};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Any, Formula, Trainable, only};

use crate::subject::shaped;

#[track_caller]
fn assert_refused(function: fn(Any, Any) -> Any, message: &str) {
    let error = Formula::new(function).predict::<f32>(&only(&[1.0; 6])).unwrap_err();
    assert_mentions(error, &[message, "bad_input.rs"]);
}

#[test]
fn layouts_that_do_not_fit() {
    assert_refused(|x, _| shaped!(x => 6).slice::<0, 3>(4).reshape_dyn(), "no range 4..7");
    assert_refused(|x, _| shaped!(x => 6).slice::<0, 3>(usize::MAX).reshape_dyn(), "no range");
    assert_refused(|x, _| x.concat_dyn(1, x), "cannot be joined along axis 1");
    assert_refused(|x, _| shaped!(x => 2, 3).concat_dyn(0, x), "cannot be joined along axis 0");
    assert_refused(
        |x, _| shaped!(x => Seq).concat_dyn::<Tensor![Seq]>(0, x).reshape_dyn(),
        "gives [12] here, but [Seq] was named",
    );
    assert_refused(|x, _| x * <Tensor![2]>::literal(&array![1.0]), "[2] was expected");
}

#[test]
fn windows_that_do_not_fit() {
    assert_refused(|x, _| MaxPool1d::<7>.forward_dyn(shaped!(x => 1, 1, 6)), "window of 7");
    assert_refused(|x, _| MaxPool1d::<0, 1>.forward_dyn(shaped!(x => 1, 1, 6)), "window of 0");
    assert_refused(|x, _| AvgPool1d::<2, 0>.forward_dyn(shaped!(x => 1, 1, 6)), "stride 0");
    assert_refused(|x, _| MaxPool2d::<2>.forward_dyn(x), "over shape [6]");
    assert_refused(|x, _| MaxPool1d::<3, 1, 2>.forward_dyn(shaped!(x => 1, 1, 6)), "over half");
    assert_refused(
        |x, _| AvgPool1d::<2>.forward_dyn::<Tensor![1, 1, 2]>(shaped!(x => 1, 1, 6)).reshape_dyn(),
        "gives [1, 1, 3] here, but [1, 1, 2] was named",
    );
}

#[test]
fn arguments_outside_their_domain() {
    assert_refused(|x, _| shaped!(x => 6, 1).variance_along::<1>(1).reshape_dyn(), "more than 1");
    assert_refused(|x, _| shaped!(x => 2, 3).rotary(1e4, 0).reshape_dyn(), "there are 3 features");
    assert_refused(|x, _| shaped!(x => 3, 2).rotary(0.0, 0).reshape_dyn(), "base is 0.0");
    assert_mentions(Heads::<5000, 3>::try_new().unwrap_err(), &["5000 features into 3 heads"]);
    assert_mentions(Heads::<4, 0>::try_new().unwrap_err(), &["4 features into 0 heads"]);
}

#[derive(Model, Init)]
struct Chain {
    conv: Conv2d<2, 4, 1>,
    block: TransformerBlock<4, 2, 4>,
}

#[forward]
impl Chain {
    fn forward(&self, x: Any, ids: Indices![Seq]) -> Tensor![Batch; 2] {
        let x: Tensor![Batch; 4, 2, 2] = self.conv.forward_dyn(x);
        let x = x + AvgPool2d::<3, 1, 1>.forward(MaxPool2d::<3, 1, 1>.forward(x));
        let x = x + (x.global_avg_pool() + x.global_max_pool()).unsqueeze::<2>().unsqueeze::<3>();
        let x = x.reshape::<Tensor![Batch; 4, 4]>().gather(Along::<1>, ids).rotary(1e4, 0);
        let x = self.block.forward(x.transpose().transpose(), AttentionMask::causal());
        let mask = AttentionMask::padding(x.variance_along::<2>(0).less(0.0));
        self.block.forward(x, mask).max_along::<1>().slice::<1, 2>(0)
    }
}

#[test]
fn the_first_mistake_is_reported_whatever_follows_it() {
    let model = Chain::seeded(0);
    let images = |channels| Array::<f32, _>::ones((1, channels, 2, 2));
    assert!(model.predict::<f32>(&(images(2), array![3, 0])).is_ok());
    let error = model.predict::<f32>(&(images(3), array![3, 0])).unwrap_err();
    assert_mentions(error, &["[4, 2, 1, 1]", "[1, 3, 2, 2]", "bad_input.rs", "`conv`"]);
    let error = model.predict::<f32>(&(images(2), array![3, 4])).unwrap_err();
    assert!(matches!(error, Error::Index { position: 1, found: 4, count: 4, .. }), "{error}");
}

#[test]
fn a_mask_over_the_memory_limit_is_refused_before_it_is_made() {
    let causal = Formula::new(|x, _| {
        let length = shaped!(x => Seq).length::<0>();
        Mask::causal(length, length).select(1.0, 0.0).sum().reshape_dyn()
    });
    let error = causal.predict::<f32>(&only(&vec![0.0; 1 << 20])).unwrap_err();
    assert!(matches!(error, Error::Memory { needed, .. } if needed == 8 << 40), "{error}");

    let mut dropping = Trainable::new([1.0], |p, _| {
        let wide = shaped!(p => 1).expand::<0, { 1 << 30 }>();
        Dropout::new(0.5).forward(wide).sum().reshape_dyn()
    });
    let mut optimizer = Optimizer::new(Sgd::default()).unwrap();
    let step = || dropping.train(Bound::Running, (&[0.0], 1), &mut optimizer);
    let error = Limits { memory: 1 << 20, ..Limits::default() }.apply(step).err().unwrap();
    assert!(matches!(error, Error::Memory { needed, .. } if needed == 4 << 30), "{error}");
}
