//! The four operators of a number type, from one definition.

/// Implements `+ - * /` for one pair of operand types. `op` stands for each operator in turn, as in
/// `operators!(|op, a: Real, b: Real| -> Real { op(&a, &b) })`. One type parameter may come first.
macro_rules! operators {
    (
        $Operator:ident::$method:ident $(<$T:ident: $Bound:path>)?
        |$op:ident, $a:ident: $A:ty, $b:ident: $B:ty| -> $Output:ty $body:block
    ) => {
        impl$(<$T: $Bound>)? std::ops::$Operator<$B> for $A {
            type Output = $Output;
            fn $method(self, $b: $B) -> $Output {
                let ($op, $a) = (std::ops::$Operator::$method, self);
                $body
            }
        }
    };
    ($($definition:tt)*) => {
        operators!(Add::add $($definition)*);
        operators!(Sub::sub $($definition)*);
        operators!(Mul::mul $($definition)*);
        operators!(Div::div $($definition)*);
    };
}
pub(crate) use operators;
