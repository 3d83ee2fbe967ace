//! Bad input gets exit code 2 and a message that says what to do. No model is needed for that.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;

use image::RgbImage;
use tempfile::TempDir;

const MINILM: &str = env!("CARGO_BIN_EXE_minilm");
const DISTILGPT2: &str = env!("CARGO_BIN_EXE_distilgpt2");
const RESNET18: &str = env!("CARGO_BIN_EXE_resnet18");

/// An empty working folder and cache, and a hub that has nothing.
struct Sandbox {
    folder: TempDir,
    hub: String,
}

impl Sandbox {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let head = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close";
                write!(stream, "{head}\r\n\r\n").unwrap();
            }
        });
        Self { folder: TempDir::new().unwrap(), hub }
    }

    fn write(&self, name: &str, contents: &[u8]) {
        std::fs::write(self.folder.path().join(name), contents).unwrap();
    }

    fn draw(&self, name: &str, width: u32, height: u32) {
        RgbImage::new(width, height).save(self.folder.path().join(name)).unwrap();
    }

    #[track_caller]
    fn assert_refuses(&self, program: &str, arguments: &[&str], expected: &str) {
        let output = (Command::new(program).args(arguments).current_dir(&self.folder))
            .env_clear()
            .env("HF_HOME", self.folder.path())
            .env("HF_ENDPOINT", &self.hub)
            .output()
            .unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains(expected) && !message.contains('\x1b'), "{message}");
    }
}

#[test]
fn a_failed_download_says_what_to_do() {
    let sandbox = Sandbox::new();
    sandbox.assert_refuses(MINILM, &[], "pass that as `--model DIR`");
    sandbox.assert_refuses(DISTILGPT2, &[], "distilgpt2/resolve/main/tokenizer.json");
}

#[test]
fn a_folder_with_missing_or_broken_files_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.draw("black.png", 4, 3);
    sandbox.assert_refuses(RESNET18, &["black.png", "--model", "."], "has no model.safetensors");
    sandbox.write("model.safetensors", b"truncated");
    sandbox.assert_refuses(RESNET18, &["black.png", "--model", "."], "model.safetensors\": ");
    sandbox.write("tokenizer.json", br#"{"model": {"type": "\u001b[31m"}}"#);
    sandbox.assert_refuses(MINILM, &["--model", "."], "is not a tokenizer");
}

#[test]
fn a_bad_image_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.png", b"not an image");
    sandbox.write("cut.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF");
    for name in ["notes.png", "cut.jpg", "missing\x1b[31m.png", "."] {
        sandbox.assert_refuses(RESNET18, &[name], "cannot be read as PNG or JPEG");
    }
    sandbox.draw("thread.png", 1, 5000);
    sandbox.assert_refuses(RESNET18, &["thread.png"], "the image is 1 × 5000");
}

#[test]
fn bad_options_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.assert_refuses(MINILM, &["--text=a", "--text=b", "--text=c"], "once or twice");
    sandbox.write("taken", b"");
    sandbox.assert_refuses(MINILM, &["--out", "taken"], "could not make the folder");
}
