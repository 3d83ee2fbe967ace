//! The tensor operations of the fixture.

use ndarray::array;
use ulpine::prelude::*;
use ulpine::shape::Axis;
use ulpine_tests::formula::Any;

use crate::subject::{Subject, function, shaped};

ulpine::axis!(Rows);

fn choose(a: Any, b: Any, compare: fn(Any, Any) -> Mask<ulpine::shape::Dyn>) -> Any {
    compare(a, b).select(a * 3.0, b)
}

fn attend<const K: usize>(a: Any, b: Any, mask: AttentionMask<Batch, Size<3>, Size<K>>) -> Any {
    let b = shaped!(b => Batch; 2, K, 5);
    let (keys, values) = (b.slice::<3, 3>(0), b.slice::<3, 2>(3));
    scaled_dot_product_attention(shaped!(a => Batch; 2, 3, 3), keys, values, mask).reshape_dyn()
}

fn future<A: Axis>(length: ulpine::Length<A>) -> Mask<(A, A)> {
    !Mask::causal(length, length)
}

pub fn all() -> Vec<Box<dyn Subject>> {
    [products(), layouts(), selections(), reductions(), attention()].into_iter().flatten().collect()
}

fn products() -> Vec<Box<dyn Subject>> {
    vec![
        function("batched_matmul", |_, a, b, _| {
            shaped!(a => Batch; 2, 2, 4).matmul(shaped!(b => Batch; 2, 4, 3)).reshape_dyn()
        }),
        function("batched_matmul_transposed", |_, a, b, _| {
            shaped!(a => Batch; 2, 4).matmul_transposed(shaped!(b => Batch; 5, 4)).reshape_dyn()
        }),
        function("matmul_transposed", |_, a, b, _| {
            shaped!(a => Batch; 2, 4).matmul_transposed(shaped!(b => 5, 4)).reshape_dyn()
        }),
    ]
}

// Each result's type is written out, so that the compiler checks the shape rules too.
fn layouts() -> Vec<Box<dyn Subject>> {
    vec![
        function("transpose", |_, a, _, _| {
            let y: Tensor![Batch; 4, 2] = shaped!(a => Batch; 2, 4).transpose();
            y.reshape_dyn()
        }),
        function("swap_axes", |_, a, _, _| {
            let y: Tensor![4, 2, Batch, 2] = shaped!(a => Batch; 2, 4, 2).swap_axes::<0, 2>();
            y.reshape_dyn()
        }),
        function("permute", |_, a, _, _| {
            let y: Tensor![4, Batch, 2, 2] = shaped!(a => Batch; 2, 4, 2).permute::<2, 0, 3, 1>();
            y.reshape_dyn()
        }),
        function("squeeze", |_, a, b, _| {
            let y: Tensor![Batch; 4] =
                shaped!(a => Batch; 1, 4).squeeze::<1>() * shaped!(b => Batch).unsqueeze::<1>();
            y.reshape_dyn()
        }),
        function("concat", |_, a, b, _| {
            let (a, b) = (shaped!(a => Batch; 2, 2), shaped!(b => Batch; 3, 2));
            let y: Tensor![Batch; 7, 2] = a.concat(Along::<1>, b).concat(Along::<1>, a);
            y.reshape_dyn()
        }),
        function("concat_rows", |_, a, b, _| {
            shaped!(a => Batch; 2).concat_dyn::<Tensor![Rows; 2]>(0, b).reshape_dyn()
        }),
        function("slice", |_, a, _, _| {
            let y: Tensor![Batch; 3, 2] = shaped!(a => Batch; 5, 2).slice::<1, 3>(1);
            y.reshape_dyn()
        }),
        function("narrow", |_, a, _, ids| {
            let y: Tensor![Batch; 2] = shaped!(a => 6, 2).narrow(Along::<0>, 2, ids.length::<0>());
            y.reshape_dyn()
        }),
        function("split_heads", |_, a, _, _| {
            Heads::<6, 2>::seeded(0).split(shaped!(a => Batch; 2, 6)).reshape_dyn()
        }),
        function("merge_heads", |_, a, _, _| {
            let x = a.reshape_dyn::<Tensor<(Batch, Size<2>, Size<2>, ulpine::shape::Part<6, 2>)>>();
            let heads = Heads::try_new().unwrap();
            let y: Tensor![Batch; 2, 6] = heads.merge(x.matmul_transposed(x).matmul(x));
            y.reshape_dyn()
        }),
        function("gather_rows", |_, a, _, ids| {
            let y: Tensor![Batch; 3, 2] = shaped!(a => 5, 2).gather(Along::<0>, ids);
            y.reshape_dyn()
        }),
        function("gather_inner", |_, a, _, ids| {
            let y: Tensor![2, Batch, 3, 2] = shaped!(a => 2, 4, 2).gather(Along::<1>, ids);
            y.reshape_dyn()
        }),
        function("gather_last", |_, a, _, ids| {
            let y: Tensor![2, Batch, 3] = shaped!(a => 2, 4).gather(Along::<1>, ids);
            y.reshape_dyn()
        }),
    ]
}

fn selections() -> Vec<Box<dyn Subject>> {
    vec![
        function("greater", |_, a, b, _| choose(a, b, Tensor::greater)),
        function("less", |_, a, b, _| choose(a, b, Tensor::less)),
        function("at_least", |_, a, b, _| choose(a, b, Tensor::at_least)),
        function("at_most", |_, a, b, _| choose(a, b, Tensor::at_most)),
        function("equals", |_, a, b, _| choose(a, b, Tensor::equals)),
        function("logic", |_, a, b, _| {
            choose(a, b, |a, b| a.greater(0.0) & !b.less(0.0) | a.equals(Constant::from(-1.0)))
        }),
        function("equal_indices", |_, a, _, ids| {
            ids.equals(2).select(0.1, shaped!(a => Batch; 3)).reshape_dyn()
        }),
        function("causal_mask", |_, a, _, _| {
            let a = shaped!(a => Seq; 4);
            Mask::causal(a.length::<0>(), a.length::<1>()).select(a, 0.0).reshape_dyn()
        }),
        function("literal", |_, a, _, _| a * <Tensor![3]>::literal(&array![0.5, -0.1, 3.0])),
        function("positions", |_, a, _, ids| {
            let rows = ids.length::<0>();
            let first = shaped!(a => 4).gather(Along::<0>, Indices::positions(rows));
            (first * Tensor::positions(rows)).reshape_dyn()
        }),
        function("minimum", |_, a, b, _| a.minimum(b)),
    ]
}

fn reductions() -> Vec<Box<dyn Subject>> {
    vec![
        function("sum_along", |_, a, _, _| {
            let y: Tensor![Batch; 2] = shaped!(a => Batch; 5, 2).sum_along::<1>();
            y.reshape_dyn()
        }),
        function("mean_along", |_, a, _, _| {
            shaped!(a => Batch; 5, 2).mean_along::<0>().reshape_dyn()
        }),
        function("variance", |_, a, _, _| {
            shaped!(a => Batch; 2, 5).variance_along::<2>(0).reshape_dyn()
        }),
        function("unbiased_variance", |_, a, _, _| {
            shaped!(a => Batch; 5, 2).variance_along::<1>(1).reshape_dyn()
        }),
        function("top_k", |_, a, b, _| {
            let (best, chosen) = shaped!(a => Batch; 7).top_k::<3>();
            (best * shaped!(b => Batch; 7).take(chosen)).reshape_dyn()
        }),
        function("sort", |_, a, b, _| {
            let (sorted, order) = shaped!(a => Batch; 5).sort();
            order.equals(2).select(sorted, shaped!(b => Batch; 5).take(order)).reshape_dyn()
        }),
        function("argmax_rows", |_, a, b, _| {
            shaped!(b => 5, 2).rows(shaped!(a => Batch; 2, 5).argmax()).reshape_dyn()
        }),
        function("scatter_add", |_, a, b, _| {
            let positions = shaped!(b => Batch; 4, 2).argmax();
            shaped!(a => Batch; 4).scatter_add(positions, Length::<Size<3>>::known()).reshape_dyn()
        }),
        function("max_along", |_, a, _, _| {
            shaped!(a => Batch; 11, 2).max_along::<1>().reshape_dyn()
        }),
        function("max_along_last", |_, a, _, _| {
            shaped!(a => Batch; 6).max_along::<1>().reshape_dyn()
        }),
        function("max_along_one", |_, a, _, _| {
            shaped!(a => Batch; 1).max_along::<1>().reshape_dyn()
        }),
    ]
}

fn attention() -> Vec<Box<dyn Subject>> {
    vec![
        function("rotary", |_, a, _, _| shaped!(a => Batch; 2, 6).rotary(1e4, 5).reshape_dyn()),
        function("attention", |_, a, b, _| attend::<4>(a, b, AttentionMask::none())),
        function("attention_causal", |_, a, b, _| attend::<4>(a, b, AttentionMask::causal_from(0))),
        function("attention_after_cache", |_, a, b, _| {
            attend::<5>(a, b, AttentionMask::causal_from(2))
        }),
        function("attention_grouped", |_, a, b, _| {
            let (queries, both) = (shaped!(a => Batch; 6, 2, 3), shaped!(b => Batch; 2, 2, 5));
            let (keys, values) = (both.slice::<3, 3>(0), both.slice::<3, 2>(3));
            grouped_query_attention(queries, keys, values, AttentionMask::causal()).reshape_dyn()
        }),
        function("stack", |_, a, _, _| {
            let a = shaped!(a => Batch; 5, 2);
            let mut sum: Tensor![Batch; 2] = Tensor::<(Size<3>, Size<2>)>::zeros().reshape_dyn();
            let mut sums = a.unstack(Along::<1>);
            for own in &mut sums {
                sum = sum * 0.5 + *own;
                *own = sum;
            }
            Tensor::stack(Along::<2>, a.length::<1>(), &sums).reshape_dyn()
        }),
        function("attention_padding", |_, a, b, ids| {
            attend(a, b, AttentionMask::padding(ids.equals(0)))
        }),
        function("attention_causal_padding", |_, a, b, ids| {
            attend(a, b, AttentionMask::causal() & AttentionMask::padding(ids.equals(0)))
        }),
        function("attention_allowing", |_, a, b, ids| {
            attend(a, b, AttentionMask::allowing(future(ids.length::<1>())))
        }),
        function("attention_allowing_each", |_, a, b, ids| {
            let is_token = (!ids.equals(0)).unsqueeze::<1>();
            let among_tokens = AttentionMask::allowing_each(is_token & is_token.transpose());
            attend(a, b, among_tokens & AttentionMask::allowing(future(ids.length::<1>())))
        }),
    ]
}
