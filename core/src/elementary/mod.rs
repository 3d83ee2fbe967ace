//! Elementary functions: enclosures in f64, and correctly rounded results in binary32.
