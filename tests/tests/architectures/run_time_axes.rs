//! Models whose sizes are given when they are built, and caches.

use ndarray::{Array, Array3, Array4, Axis, array, concatenate, s};
use ulpine::prelude::*;
use ulpine::{Limits, Result, Status};
use ulpine_tests::assert_mentions;

ulpine::axis!(Hidden);
ulpine::axis!(QHeads);
ulpine::axis!(KvHeads);
ulpine::axis!(Head);

type Kept<P> = Tensor![Batch, KvHeads, P, Head];

#[derive(Model, Init)]
struct Attention {
    norm: RmsNormOf<Hidden>,
    q: LinearOf<Hidden, Times<QHeads, Head>>,
    k: LinearNoBiasOf<Hidden, Times<KvHeads, Head>>,
    out: LinearOf<Times<QHeads, Head>, Size<3>>,
    #[model(skip)]
    forgets_the_offset: bool,
}

#[forward]
impl Attention {
    fn forward(
        &self,
        x: Tensor![Batch, Seq, Hidden],
        past: Kept<Past>,
    ) -> (Tensor![Batch, Seq; 3], Kept<Plus<Past, Seq>>) {
        let (x, start) = (self.norm.forward(x), past.length::<2>().get());
        _ = past.unstack(Along::<1>)[0].named("first_head");
        let queries = self.q.forward(x).split_heads().rotary(100.0, start as u32);
        let keys =
            past.append(Along::<2>, self.k.forward(x).split_heads().rotary(100.0, start as u32));
        let mask = match self.forgets_the_offset {
            true => AttentionMask::causal(),
            false => AttentionMask::causal_from(start),
        };
        (self.out.forward(grouped_query_attention(queries, keys, keys, mask).merge_heads()), keys)
    }
}

fn sizes() -> Sizes {
    Sizes::new().with::<Hidden>(5).with::<QHeads>(6).with::<KvHeads>(2).with::<Head>(4)
}

fn model() -> Attention {
    sizes().build(|| Attention::seeded(0)).unwrap()
}

fn text(hidden: usize) -> (Array3<f64>, Array4<f64>) {
    let mut rng = Rng::new(1);
    let x = Array::from_shape_simple_fn((2, 7, hidden), || rng.normal(1.0).into());
    (x, Array4::zeros((2, 2, 0, 4)))
}

#[test]
fn a_layer_over_named_axes_is_the_layer_of_those_sizes() -> Result<()> {
    let named = sizes().build(|| LinearOf::<Hidden, Times<KvHeads, Head>>::seeded(3))?;
    let fixed = Linear::<5, 8>::seeded(3);
    assert_eq!(named.weight.values::<f32>(), fixed.weight.values::<f32>());
    assert_eq!(named.bias.values::<f32>(), fixed.bias.values::<f32>());
    let bare: Param![Hidden; 2] = sizes().build(|| Param::filled(1.0))?;
    assert_eq!(bare.values::<f32>().dim(), (5, 2));
    Ok(())
}

#[test]
fn steps_with_a_cache_give_what_the_whole_text_gives() -> Result<()> {
    let (model, (x, mut cache)) = (model(), text(5));
    let (whole, all_keys) = model.predict::<f64>(&(&x, &cache))?;
    let mut parts = Vec::new();
    for range in [0..3, 3..4, 4..7] {
        let y;
        (y, cache) = model.predict::<f64>(&(x.slice(s![.., range, ..]), cache))?;
        parts.push(y);
    }
    let joined = concatenate(Axis(1), &Vec::from_iter(parts.iter().map(|own| own.view()))).unwrap();
    assert!((joined - whole).iter().all(|gap| gap.abs() < 1e-14));
    assert_eq!(cache, all_keys);
    Ok(())
}

#[test]
fn an_empty_cache_is_no_obstacle_to_any_analysis() -> Result<()> {
    let (mut model, input) = (model(), text(5));
    let context = model.context(&input)?;
    for method in [Bound::Tight, Bound::Running] {
        let nodes = context.bounds::<f32>(method)?;
        assert_eq!(nodes.input.past.values().shape(), [2, 2, 0, 4]);
        assert!((1e-9..1e-3).contains(&nodes.output.0.error()), "{nodes}");
        nodes.report().findings()?;
        nodes.blame("output/prediction.0")?;
        assert_mentions(nodes.blame("named/first_head").unwrap_err(), &["no element"]);
        assert!(nodes.report().to_html().contains("prediction"));
    }
    assert!(context.runtime::<Real>()?.input.past.is_empty());
    let loss = |(y, _): (Tensor![Batch, Seq; 3], _), ()| y.square().mean();
    let step =
        model.bound_step::<f32>(&(input, ()), loss, &mut Optimizer::new(AdamW::default())?)?;
    assert_eq!(step.updated.k.weight.status(), Status::Tight);
    Ok(())
}

#[test]
fn a_cache_step_must_say_where_its_queries_are() {
    let (mut model, (x, empty)) = (model(), text(5));
    model.forgets_the_offset = true;
    let (_, cache) = model.predict::<f64>(&(&x, empty)).unwrap();
    let error = model.predict::<f64>(&(x.slice(s![.., ..1, ..]), cache)).unwrap_err();
    assert_mentions(error, &["1 queries and 8 keys", "causal_from(7)", "run_time_axes.rs"]);
}

#[test]
fn lengths_that_are_missing_or_disagree() {
    let built = |sizes: Sizes| sizes.build(|| Attention::seeded(0)).map(drop).unwrap_err();
    assert_mentions(built(Sizes::new().with::<Hidden>(5)), &["Times<QHeads, Head>", "Sizes::with"]);
    assert_mentions(built(sizes().with::<Hidden>(0)), &["Hidden", "at least 1"]);
    assert_mentions(built(sizes().with::<Head>(usize::MAX)), &["over 2^32 elements"]);
    let small = Limits { memory: 1 << 20, ..Limits::default() };
    assert_mentions(small.apply(|| built(sizes().with::<Hidden>(1 << 20))), &["over the limit"]);

    let refusal = |model: Attention, hidden| model.predict::<f32>(&text(hidden)).unwrap_err();
    assert_mentions(refusal(Attention::seeded(0), 5), &["param/norm.weight", "Sizes::build"]);
    assert_mentions(refusal(model(), 6), &["input/x", "Hidden = 5", "param/norm.weight"]);
    let other = Attention {
        norm: RmsNormOf { weight: Param::new(&array![1.0]).unwrap(), epsilon: 0.1 },
        ..model()
    };
    assert_mentions(refusal(other, 1), &["param/q.weight", "Hidden = 1"]);
    let odd = sizes().with::<QHeads>(3).build(|| Attention::seeded(0)).unwrap();
    assert_mentions(refusal(odd, 5), &["3 heads of queries cannot share 2"]);
    let no_text = (Array3::<f32>::zeros((2, 0, 5)), text(5).1);
    assert_mentions(
        model().predict::<f32>(&no_text).unwrap_err(),
        &["input/x", "Seq has length 0"],
    );
}

#[derive(Model)]
struct OnCache(#[model(skip)] fn(Tensor![Past]) -> Tensor![Past]);

#[forward]
impl OnCache {
    fn forward(&self, past: Tensor![Past]) -> Tensor![Past] {
        (self.0)(past)
    }
}

#[test]
fn nothing_is_computed_from_an_empty_cache() {
    let refusal =
        |function| OnCache(function).predict::<f32>(&Array::<f32, _>::zeros(0)).unwrap_err();
    let other_rank =
        |x: Tensor![Past]| x.concat_dyn::<Tensor![1, 1]>(0, <Tensor![1, 1]>::zeros()).sum() + x;
    assert_mentions(refusal(other_rank), &["cannot be joined along axis 0"]);
    assert_mentions(refusal(|x| x), &["an output cannot be empty"]);
    assert_mentions(refusal(|x| x.softmax()), &["an empty tensor can only be"]);
    assert_mentions(refusal(|x| x - x.mean()), &["an empty tensor can only be"]);
    assert_mentions(refusal(|x| x.standardize(0.1)), &["an empty tensor can only be"]);
    assert_mentions(refusal(|x| x + x.max_along::<0>()), &["shape [0]"]);
    assert_mentions(refusal(|x| x + <Tensor![Hidden]>::zeros().sum()), &["gives the axis Hidden"]);
}
