//! The file of `pytest --warpscope-report`.

use std::path::PathBuf;

use pyo3::prelude::*;
use warpscope_files::{Error, OutputFile, Replace};

use crate::error::failure;

const OUR_REPORT: Replace = Replace::IfMarked(&["{\"schema\": 1, \"test\": ", "\"verdict\": "]);

/// Leaves an empty file to append to, unless one that is no such report is in the way.
#[pyfunction]
pub fn start_report(path: PathBuf) -> PyResult<()> {
    let started = OutputFile::prepare(&path, OUR_REPORT).and_then(|file| file.write(""));
    started.map_err(|error| match error {
        // Its own words offer `--force`, which pytest lacks.
        Error::Exists(path) => failure(format!(
            "{} already exists, and is not a report that may be replaced",
            path.display()
        )),
        other => failure(other),
    })
}
