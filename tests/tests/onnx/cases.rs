//! A small model for each family of operators. Their bounds are held against exact results.

use ulpine::{Evaluate, Status};
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::Audit;

use crate::text::{context, with_gradients};

pub const CASES: &[&str] = &[
    "in x f32[n,3]; let w f32[4,3]; let b f32[4]; h = Gemm x w b transB=1 alpha=0.1 beta=0.3; y = Relu h",
    "in a f32[2,1,2,3]; let b f32[2,3,2]; let v f32[2]; p = MatMul a b; y = MatMul p v",
    "in a f32[2,2,3]; let b f32[2,3]; y = Einsum a b equation=...ij,kj->...ki",
    "in x f32[2,3]; let c f32[3] {+}; a = Add x c; s = Sub a x; m = Mul s a; d = Div m c; y = Mean d x a",
    "in x f32[5] {+}; a = Sqrt x; b = Log a; c = Erf b; d = Tan c; e = Sinh d; f = Asinh e; y = Cosh f",
    "in x f32[5] {+}; a = Atan x; b = Tanh a; c = Asin b; d = Tanh c; y = Acos d",
    "in x f32[5]; let n i64[] {-3}; let h f32[] {1.5}; a = Pow x n; b = Abs a; c = Pow b h; y = Pow c x",
    "in x f32[6]; let s f32[1]; a = PRelu x s; b = Selu a; c = Celu b alpha=2.0; d = Softsign c; y = Mish d",
    "in x f32[6]; a = Gelu x approximate=tanh; b = HardSwish x; c = Swish x alpha=0.7; y = Sum a b c",
    "in x f32[6]; let low f32[] {-1}; let high f32[] {0.5}; a = Clip x low high; b = Min a x; y = Max b low",
    "in x f32[2,3]; let z f32[3]; g = Greater x z; e = Equal x z; n = Not e; c = And g n; y = Where c x z",
    "in x f32[6]; a = Floor x; b = Round x; i = Cast x to=i32; c = Cast i to=f32; y = Sum a b c x",
    "in x f32[2,3,2]; a = Softmax x axis=1; b = LogSoftmax x; c = Hardmax x axis=0; y = Sum a b c",
    "opset 11; in x f32[2,3,2]; a = Softmax x axis=1; b = Unsqueeze a axes=[0,2]; y = ReduceSum b axes=[1]",
    "in x f32[2,3,2]; let at i64[2] {0,-1}; a = ReduceLogSumExp x at; b = ReduceProd x at keepdims=0; y = Mul a b",
    "in x f32[2,3]; let at i64[1] {1}; a = ReduceL2 x at; b = ReduceMin x at; c = CumSum x at reverse=1; y = Sum a b c",
    "in x f32[2,5]; i = ArgMax x axis=1 select_last_index=1; c = Cast i to=f32; y = Mul x c",
    "in x f32[1,2,4,5]; let w f32[4,1,2,3]; let b f32[4]; y = Conv x w b group=2 strides=[2,1] pads=[1,0,0,2] dilations=[1,2]",
    "in x f32[2,2,3]; let w f32[1,2,1]; y = Conv x w pads=[0,2]",
    "in x f32[1,2,2,2]; let w f32[2,1,2,3]; let b f32[2]; y = ConvTranspose x w b group=2 strides=[2,3] output_padding=[1,0] pads=[1,0,0,1]",
    "in x f32[1,1,5,4]; y = MaxPool x kernel_shape=[3,2] strides=[2,2] pads=[1,0,1,1] ceil_mode=1",
    "in x f32[1,2,5]; a = AveragePool x kernel_shape=[2] strides=[2] auto_pad=SAME_LOWER; b = LpPool a kernel_shape=[2] p=3; y = GlobalMaxPool b",
    "in x f32[2,4]; let s f32[4]; let b f32[4]; a,m,r = LayerNormalization x s b epsilon=0.001; n = RMSNormalization a s; y = Sum n m r",
    "in x f32[2,2,3]; let s f32[2]; let v f32[2] {+}; a = BatchNormalization x s s s v; y,m,w = BatchNormalization a v s s v training_mode=1",
    "in x f32[1,4,3]; let s f32[4]; a = GroupNormalization x s s num_groups=2; b = InstanceNormalization a s s; y = LpNormalization b p=1",
    "in q f32[1,2,4]; in k f32[1,2,2]; let p f32[1,1,1,2]; in m bool[2,3] {1,0,1,0,0,0}; y = Attention q k k m p p q_num_heads=2 kv_num_heads=1 is_causal=1 softcap=2.0",
    "in x f32[1,1,2,6]; let c f32[3,2]; let s f32[3,2]; in at i64[1,2] {2,0}; y = RotaryEmbedding x c s at interleaved=1 rotary_embedding_dim=4",
    "in x f32[3,4]; in l i64[3] {3,-1,0}; let w f32[4] {+}; y,p = SoftmaxCrossEntropyLoss x l w ignore_index=-1",
    "in x f32[n,6]; s = Shape x end=1; let t i64[2] {-1,2}; c = Concat s t axis=0; r = Reshape x c; p = Transpose r perm=[2,0,1]; y = Flatten p axis=2",
    "in x f32[3,5]; let a i64[2] {-1,0}; let b i64[2] {-9,9}; let at i64[2] {0,1}; let by i64[2] {-2,2}; s = Slice x a b at by; y,z = Split s axis=1 num_outputs=2",
    "in x f32[2,3]; let p i64[4] {1,-1,2,2}; let f f32[]; a = Pad x p f; b = Pad x p mode=reflect; y = Mul a b",
    "in x f32[1,2]; let r i64[2] {2,3}; let e i64[3] {2,1,1}; let k i64[] {1}; t = Tile x r; b = Expand t e; y = Trilu b k upper=0",
    "in x f32[1,4,1,2]; d = DepthToSpace x blocksize=2 mode=CRD; s = SpaceToDepth d blocksize=2; y = Squeeze s",
    "let t f32[4,2]; in i i64[2,2] {3,-1,0,1}; in j i64[2,2] {1,0,-1,1}; g = Gather t i; e = GatherElements t i; n = GatherND t j; y = Sum g e n",
    "in x f32[3,2]; let i i64[2,1] {2,0}; let u f32[2,2]; let v f32[2,1]; s = ScatterND x i u; y = ScatterElements s i v",
    "in x f32[3]; let a i64[] {7}; let b i64[] {1}; let c i64[] {-2}; let v f32[2]; r = Range a b c; m = Mod r a; h = OneHot m a v axis=0; y = Mul h x",
    "in x f32[2]; let s i64[2] {2,2}; f = ConstantOfShape s value=f32[1]{0.1}; e = EyeLike f k=1; d,m = Dropout x; y = Sum f e d",
    "in x f32[2,3]; let s f32[2] {0.1,0.3}; let z i8[2] {1,-2}; q = QuantizeLinear x s z axis=0; y = DequantizeLinear q s z axis=0",
    "in x f32[1,4]; let s f32[1,2] {0.1,0.3}; let w i8[1,4] {5,-7}; q = QuantizeLinear x s block_size=2; a = DequantizeLinear q s block_size=2; b = DequantizeLinear w s block_size=2; y = Mul a b",
    "in x f32[2,3]; let s f32[2] {1.5,2}; let n i64[2] {2,4}; a = Resize x _ s mode=linear; y = Resize a _ _ n nearest_mode=ceil",
    "in x f16[2,3]; let w f16[3,2]; p = MatMul x w; s = Sigmoid p; c = Cast s to=bf16; y = Exp c; out y bf16",
    "in x f64[3]; let w f32[3]; c = Cast x to=f32; m = Mul c w; d = Cast m to=f64; y = Div d x; out y f64",
    "in x f32[2,7]; let k i64[1] {3}; let t f32[7,2]; v,i = TopK x k; g = Gather t i; e = GatherElements x i axis=1; m = Mul v e; y = MatMul m g",
    "in x f32[3,4]; let u f32[3,1]; i = ArgMin x axis=1; a = ScatterElements x i u axis=1 reduction=add; b = ScatterElements a i u reduction=max axis=1; y = ScatterElements b i u axis=1",
    "in x f32[4,2]; let t f32[2,2]; i = ArgMax x axis=1; a = ScatterND t i x reduction=mul; y = GatherND a i",
    "in x f32[4,2]; let t f32[3,2]; let i i64[4,1] {2,0,2,2}; a = ScatterND t i x reduction=add; b = ScatterND a i x reduction=min; y = ScatterND b i x reduction=mul",
    "in x f32[2,5]; let n i64[] {3}; let v f32[2]; i = ArgMax x; a = Mul i n; b = Mod a n; c = Div a n; d = Sub b c; y = OneHot d n v",
    "in x f32[1,2,2,3]; in g f32[1,2,2,2]; a = GridSample x g; b = GridSample x g mode=cubic padding_mode=reflection; y = Add a b",
    "in t f32[1,2,3]; let n i64[4] {1,1,2,3}; y = AffineGrid t n",
    "in x f32[5,3]; let n i64[2] {2,4}; let s f32[2] {1.5,0.7}; a = Resize x _ _ n mode=cubic antialias=1 exclude_outside=1; y = Resize a _ s mode=linear",
    "in x f32[3,2,2]; let w f32[2,8,2]; let b f32[2,16]; let n i32[2] {3,2}; let p f32[2,6]; y,h,c = LSTM x w w b n _ _ p direction=bidirectional",
    "in x f32[2,2,2]; let w f32[1,6,2]; let v f32[1,2,2]; a,h = GRU x w w linear_before_reset=1; y = RNN x v v _ _ h activations=[Relu]",
    "in x f32[1,6,1]; let n i64[] {4}; let s i64[] {1}; w = HannWindow n; a = STFT x s w; y = DFT a inverse=1 onesided=1",
    "in x f32[2,3]; let one i64[] {1}; s = SplitToSequence x one axis=1; a = SequenceAt s one; t = SequenceInsert s a; y = ConcatFromSequence t axis=0",
    "in x f32[3]; let n i64[] {3}; graph g i,c,a -> c,b,b; b = Mul a x; end; z,y = Loop n _ x body=@g; out y f32",
    "in x f32[3,2]; let s f32[2]; graph g a,b -> c,c; c = Sub a b; end; z,y = Scan s x body=@g num_scan_inputs=1; out y f32",
    "in x f32[3]; let c bool[] {1}; function F a -> b; b = Elu a alpha=$rate; end; graph g _ -> z; z = local.F x rate=0.5; end; y = If c then_branch=@g else_branch=@g",
    "in x f32[2,3]; let w i8[3,2] {5,-7,100}; q,s,z = DynamicQuantizeLinear x; p = MatMulInteger q w z; c = Cast p to=f32; y = Mul c s",
    "in x f32[4]; let s f32[] {0.01}; let z f8[] {0}; q = QuantizeLinear x s z; a = DequantizeLinear q s; c = Cast x to=f4; b = Cast c to=f32; y = Add a b",
    "in x f32[1,2,3]; let w f32[2,1,2]; let a i64[] {2}; c = CausalConvWithState x w activation=silu; l = LRN c size=2; y = CumProd l a",
    "in x f32[1,2,4]; let b f32[1,2,1]; y = LinearAttention x x x _ x b q_num_heads=2 kv_num_heads=2",
    "in x f32[1,2,3]; let n i64[1] {4}; let k i64[1] {2}; let m f32[4,4]; a = Col2Im x n k; y = Einsum a m m equation=abi,ii,ij->j",
];

#[test]
fn bounds_hold_and_are_tight() {
    let mut audit = Audit::default();
    for case in CASES {
        let context = with_gradients(&context(case)).unwrap();
        let exact = context.exact().unwrap();
        for method in BOUNDS {
            audit.report(context.bounds::<f32>(method).unwrap().report(), &exact, case);
        }
        let wide = context.bounds::<f64>(BOUNDS[0]).unwrap();
        audit.report(wide.report(), &exact, case);
        assert!(wide.values().all(|tensor| tensor.status() == Status::Tight), "{case}\n{wide}");
    }
    audit.assert_shares(2500, 0.95, 0.3);
}
