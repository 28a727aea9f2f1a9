//! A program as a whole `.cu` file that checks itself, and the name of what is in it.

use std::collections::BTreeSet;

use super::compile::KERNEL;
use super::print::{includes, symbol};
use super::tree::{Expression, Part, Place, Program, Statement, TABLE_LENGTH};
use super::walk::walk_blocks;

const BYTES_PER_LINE: usize = 64;

/// A string literal, without the zeros at the end.
fn literal(bytes: &[u8]) -> String {
    let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let line = |line: &[u8]| String::from_iter(line.iter().map(|byte| format!("\\x{byte:02x}")));
    let lines: Vec<_> = bytes[..length].chunks(BYTES_PER_LINE).map(line).collect();
    format!("\"{}\"", lines.join("\"\n        \""))
}

/// It prints `right` or `WRONG`, and exits with 0 or 1. `program` must be defined.
pub fn reproducer(program: &Program, command: &str) -> String {
    let kernel = program.kernel(KERNEL);
    let includes = includes(&format!("{kernel} memcpy"));
    let (input, expected) = (program.input_bytes(), program.expected().unwrap_or_default());
    let (in_bytes, out_bytes) = (input.len() + 1, expected.len() + 1);
    let (input, expected) = (literal(&input), literal(&expected));
    let (threads, uniform) = (program.threads, program.uniform);
    let flags = String::from_iter(program.flags().iter().map(|flag| format!(" {flag}")));
    format!(
        r#"// {command}{flags} reproduce.cu -o reproduce && ./reproduce
#include <cstdio>
{includes}
{kernel}
int main() {{
    static const char input[{in_bytes}] = {input};
    static const char expected[{out_bytes}] = {expected};
    char *in, *out;
    unsigned *table;
    cudaMallocManaged(&in, sizeof input);
    cudaMallocManaged(&out, sizeof expected);
    cudaMallocManaged(&table, {TABLE_LENGTH} * sizeof *table);
    memcpy(in, input, sizeof input);
    memset(out, 0, sizeof expected);
    for (unsigned i = 0; i < {TABLE_LENGTH}; i++) table[i] = (i + 1) * 0x9e3779b1u;
    {KERNEL}<<<1, {threads}>>>(in, table, out, {uniform}u);
    cudaError_t status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return printf("WRONG: %s\n", cudaGetErrorString(status)), 1;
    for (size_t i = 0; i < sizeof expected; i++)
        if (out[i] != expected[i])
            return printf("WRONG: byte %zu is 0x%02x, not 0x%02x\n", i, out[i] & 0xff, expected[i] & 0xff), 1;
    puts("right");
}}
"#
    )
}

/// The operations in a program, which name a fault of the front end.
pub(crate) fn features(program: &Program) -> BTreeSet<String> {
    const NAMES: [(&str, &str); 10] = [
        ("+", "add"),
        ("-", "add"),
        ("*", "mul"),
        ("/", "div"),
        ("%", "div"),
        ("&", "logic"),
        ("|", "logic"),
        ("^", "logic"),
        ("<<", "shift"),
        (">>", "shift"),
    ];
    let mut program = program.clone();
    let mut features = BTreeSet::new();
    program.walk(&mut |expression| {
        features.extend(match expression {
            Expression::Binary(operator, _) => Some(
                NAMES
                    .iter()
                    .find(|(sign, _)| *sign == symbol(*operator))
                    .map_or("compare", |(_, name)| name),
            ),
            Expression::Unary(..) => Some("unary"),
            Expression::Select(_) => Some("compare"),
            Expression::Outlined(_) => Some("call"),
            Expression::Table(_) => Some("table"),
            Expression::Call(intrinsic, _) => intrinsic.name.rsplit("__").next(),
            Expression::Read(Place { part: Part::Byte(_), .. }) => Some("bytes"),
            _ => None,
        });
    });
    walk_blocks(&mut program.body, &mut |block| {
        features.extend(block.iter().filter_map(|statement| match statement {
            Statement::For { .. } => Some("loop"),
            Statement::Copy { .. } | Statement::Assign(Place { part: Part::Byte(_), .. }, _) => {
                Some("bytes")
            }
            Statement::Switch { .. } => Some("switch"),
            Statement::Exchange { .. } => Some("warp"),
            _ => None,
        }));
    });
    features.into_iter().map(str::to_owned).collect()
}
