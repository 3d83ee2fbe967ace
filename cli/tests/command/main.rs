//! The command as a user runs it, on tiny models that are written here.

mod bound;
mod certificates;
mod files;
mod folder;
mod inputs;
mod judge;
mod partial;
// The importer's tests use the rest of it.
#[allow(dead_code)]
#[path = "../../../tests/tests/onnx/text.rs"]
mod text;
mod usage;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use ulpine::Approx;

const MLP: &str = "in x f32[batch,3]; let w f32[3,4]; let b f32[4]; let v f32[4,2];
    h = Gemm x w b; a = Tanh h; y = MatMul a v";
const X: [f32; 6] = [0.1, -0.7, 0.3, 0.9, 0.25, -0.45];

/// A folder to run the command in.
struct Desk(TempDir);

struct Ran {
    out: String,
    err: String,
}

impl Desk {
    /// With `model` as `m.onnx`, and [`X`] as `x.npy`.
    fn with(model: &str) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        desk.write("m.onnx", text::File::new(model).bytes);
        desk.write("x.npy", files::floats(&[2, 3], &X));
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The tensor `key` of the run folder `run`.
    fn saved(&self, key: &str) -> Approx {
        let all = ulpine::read_safetensors(self.path("run/tensors.safetensors"), |own| own == key);
        all.unwrap().remove(key).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ulpine"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// Runs the command, which must exit with `code`.
    #[track_caller]
    fn run(&self, code: i32, arguments: &str) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "ulpine {arguments}\n{out}\n{err}");
        Ran { out, err }
    }

    #[track_caller]
    fn json(&self, code: i32, arguments: &str) -> Value {
        let document: Value =
            serde_json::from_str(&self.run(code, &format!("{arguments} --json")).out).unwrap();
        assert_eq!(document["passes"], code == 0);
        document
    }
}

impl Ran {
    #[track_caller]
    fn says(self, part: &str) -> Self {
        let Self { out, err } = &self;
        assert!(out.contains(part) || err.contains(part), "no {part:?} in\n{out}\n{err}");
        self
    }
}
