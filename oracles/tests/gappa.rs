//! Round-off bounds on ten scalar formulas, against those of Gappa with no hints.
//!
//! `cargo test -p ulpine-oracles --test gappa -- --nocapture` prints the table.

use std::io::Write;
use std::process::{Command, Stdio};

use ulpine::certificate::InputBox;
use ulpine::ndarray::arr0;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::round_up;

type Number = Tensor![];

#[derive(Model)]
struct Formula {
    #[model(skip)]
    function: fn(Number, Number, Number) -> Number,
    #[model(skip)]
    text: &'static str,
    #[model(skip)]
    ranges: &'static [[f64; 2]],
}

#[forward]
impl Formula {
    fn forward(&self, x: Tensor![], y: Tensor![], z: Tensor![]) -> Tensor![] {
        (self.function)(x, y, z)
    }
}

const VARIABLES: [&str; 3] = ["x", "y", "z"];

fn sqrt(x: Number) -> Number {
    x.sqrt()
}

/// Both tools read the same tokens. Each formula has a range for each variable that it uses.
macro_rules! formulas {
    ($x:ident, $y:ident, $z:ident: $($body:expr, $ranges:expr;)*) => {
        [$(Formula { function: |$x, $y, $z| $body, text: stringify!($body), ranges: &$ranges }),*]
    };
}

#[allow(unused_variables)]
fn formulas() -> [Formula; 10] {
    formulas! { x, y, z:
        -(x * y) - 2.0 * y * z - x - z, [[-15.0, 15.0]; 3];
        -(331.4 + 0.6 * z) * y / ((331.4 + 0.6 * z + x) * (331.4 + 0.6 * z + x)),
            [[-100.0, 100.0], [20.0, 20000.0], [-30.0, 50.0]];
        3.0 + 2.0 / (z * z) - 0.125 * (3.0 - 2.0 * x) * (y * y * z * z) / (1.0 - x) - 4.5,
            [[-4.5, -0.3], [0.4, 0.9], [3.8, 7.8]];
        4.0 * x / (1.0 + x / 1.11), [[0.1, 0.3]];
        4.0 * x * x / (1.0 + (x / 1.11) * (x / 1.11)), [[0.1, 0.3]];
        1.0 + 0.5 * x - 0.125 * x * x + 0.0625 * x * x * x - 0.0390625 * x * x * x * x, [[0.0, 1.0]];
        0.954929658551372 * x - 0.129006137732798 * (x * x * x), [[-2.0, 2.0]];
        sqrt(x * x + y * y), [[1.0, 100.0]; 2];
        sqrt(x + 1.0) - sqrt(x), [[1.0, 1000.0]];
        x / (x + 1.0), [[0.0, 999.0]];
    }
}

impl Formula {
    fn one_line(&self) -> String {
        self.text.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn box_in_words(&self) -> Vec<String> {
        let words = |(name, range)| format!("{name} in {range:?}");
        VARIABLES.iter().zip(self.ranges).map(words).collect()
    }

    fn our_bound(&self, inputs: InputBox) -> f64 {
        let ranges = VARIABLES.iter().zip(self.ranges);
        let inputs = ranges.fold(inputs, |all, (name, &[low, high])| all.range(name, low..=high));
        let context = self.context(&(arr0(0_f32), arr0(0_f32), arr0(0_f32))).unwrap();
        context.ranges(&inputs, &Profile::ulpine()).unwrap().output.error()
    }

    /// The same question: f32 inputs, and decimal constants whose rounding counts as error.
    fn script(&self) -> String {
        let exact = self.one_line();
        let is_in_number = |c: char| c.is_ascii_digit() || c == '.';
        let letters: Vec<char> = exact.chars().collect();
        let runs = letters.chunk_by(|&a, &b| is_in_number(a) == is_in_number(b));
        let computed: String = (runs.map(String::from_iter))
            .map(|run| if run.starts_with(is_in_number) { format!("rnd({run})") } else { run })
            .collect();
        format!(
            "@rnd = float<ieee_32, ne>;\nx = rnd(x_); y = rnd(y_); z = rnd(z_);\n\
             computed rnd= {computed};\nexact = {exact};\n{{ {} -> |computed - exact| in ? }}\n",
            self.box_in_words().join(" /\\ ")
        )
    }

    fn gappas_bound(&self) -> f64 {
        let mut gappa =
            (Command::new("gappa").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn())
                .expect("this test needs Gappa: apt-get install gappa");
        gappa.stdin.take().unwrap().write_all(self.script().as_bytes()).unwrap();
        let output = gappa.wait_with_output().unwrap();
        let answer = String::from_utf8(output.stderr).unwrap();
        // The upper end is written as in `[0, 3b-25 {8.9407e-08, 2^(-23.415)}]`.
        let upper = answer.split_once("| in [0, ").and_then(|(_, rest)| rest.split(' ').next());
        let (mantissa, exponent) = upper.and_then(|end| end.split_once('b')).expect(&answer);
        mantissa.parse::<f64>().unwrap() * 2_f64.powi(exponent.parse().unwrap())
    }
}

#[test]
fn each_bound_is_at_most_twice_gappas() {
    println!("| Formula | Box | Gappa | Ulpine | Ratio | In one cell |\n|---|---|---|---|---|---|");
    let ratios = formulas().map(|formula| {
        let theirs = formula.gappas_bound();
        let [ours, whole] =
            [InputBox::new(), InputBox::new().cells(1)].map(|x| formula.our_bound(x));
        println!(
            "| `{}` | {} | {} | {} | {:.2} | {:.2} |",
            formula.one_line(),
            formula.box_in_words().join(", "),
            round_up(theirs),
            round_up(ours),
            ours / theirs,
            whole / theirs,
        );
        ours / theirs
    });
    assert!(ratios.iter().all(|&ratio| ratio <= 2.0), "{ratios:?}");
}
