//! `.npy` files: those that NumPy wrote, and damaged ones.

use ndarray::{Array3, arr0};
use ulpine::{Approx, Result, read_npy};
use ulpine_tests::assert_mentions;
use ulpine_tests::case::Case;

use crate::files::file_of;
use crate::net::FIXTURE;

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': ({shape})}}\n");
    [b"\x93NUMPY\x02\0", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn read(bytes: &[u8]) -> Result<Approx> {
    let file = file_of(bytes);
    let name = file.path().file_name().unwrap().to_str().unwrap();
    read_npy(&file).inspect_err(|error| assert_mentions(error, &[name]))
}

#[test]
fn every_ordinary_dtype_byte_order_and_memory_order_reads_alike() -> Result<()> {
    let numbers =
        Array3::from_shape_fn((2, 3, 2), |(i, j, k)| (6 * i + 2 * j + k) as f64).into_dyn();
    let files: Vec<_> = FIXTURE.iter().filter(|(key, _)| key.starts_with("npy/")).collect();
    assert_eq!(files.len(), 24);
    for (key, bytes) in files {
        let expected = match &key["npy/".len()..][..1] {
            "f" => &numbers / 4.0 - 1.0,
            "i" => &numbers - 6.0,
            "u" => &numbers + 200.0,
            _ => numbers.mapv(|x| f64::from(x % 3.0 == 0.0)),
        };
        let mut array = read(&bytes.iter().map(|&byte| byte as u8).collect::<Vec<_>>())?;
        assert_eq!(array.values::<f64>(), expected, "{key}");
        assert_eq!(array.to_floats()?.with_error(0.5)?.values::<f64>(), expected, "{key}");
        // Only floats take a declared error.
        assert_eq!(array.declare_error(0.5).is_ok(), key.starts_with("npy/f"), "{key}");
    }
    Ok(())
}

#[test]
fn npy_fortran_order() -> Result<()> {
    let case = Case::new("npy_fortran_order");
    let rows = [case.input("W/0"), case.input("W/1")];
    let by_column = [rows[0][0], rows[1][0], rows[0][1], rows[1][1]].map(f64::to_le_bytes);
    let matrix = read(&npy("'<f8'", "True", "2, 2", by_column.as_flattened()))?.values::<f64>();
    assert_eq!(matrix.as_slice().unwrap(), rows.concat());
    Ok(())
}

#[test]
fn scalars_empty_and_long_arrays_read() -> Result<()> {
    assert_eq!(
        read(&npy("'>i2'", "False", "", &[255, 254]))?.values::<f32>(),
        arr0(-2.0).into_dyn()
    );
    assert_eq!(read(&npy("'<f4'", "True", "0, 3", &[]))?.shape(), [0, 3]);
    let long: Vec<u8> = (0..40_000_u16).flat_map(u16::to_le_bytes).collect();
    let values = read(&npy("'<u2'", "False", "40000,", &long))?.values::<f32>();
    assert!(values.into_iter().eq((0..40_000_u16).map(f32::from)));
    Ok(())
}

#[test]
fn a_damaged_or_unusual_file_is_refused() {
    let plain = |descr: &str, shape: &str, data: &[u8]| npy(descr, "False", shape, data);
    for (bytes, problem) in [
        (plain("'<f4'", "1000000, 1000000", &[0; 4]), "takes 4000000000000 bytes"),
        (plain("'<f4'", "4294967296, 4294967296, 0", &[]), "no array has the shape"),
        (plain("'<f4'", "-1,", &[]), "header is invalid"),
        (plain("'<f4'", "1,", &[0; 5]), "the file has 5"),
        (plain("'<u8'", "1,", &[255; 8]), "18446744073709551615 does not fit"),
        (plain("'<c8'", "1,", &[0; 8]), "<c8"),
        (plain("'|O'", "1,", &[0; 8]), "|O"),
        (plain("'<f16'", "1,", &[0; 16]), "<f16"),
        (plain("[('a', '<f4')]", "1,", &[0; 4]), "only f16, f32"),
        (plain("'<f4'", &"(".repeat(5000), &[]), "header is invalid"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".into(), "claims a header of 4294967295"),
        (b"PK\x03\x04".into(), ".npz"),
        (b"1.0, 2.0, 3.0, 4.0".into(), "not an .npy file"),
    ] {
        assert_mentions(read(&bytes).unwrap_err(), &[problem]);
    }
    let whole = plain("'<f4'", "2,", &[0; 8]);
    assert!(read(&whole).is_ok());
    assert!((0..whole.len()).all(|length| read(&whole[..length]).is_err()));
}
