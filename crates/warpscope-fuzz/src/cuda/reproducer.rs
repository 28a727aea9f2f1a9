//! A program as a whole `.cu` file that checks itself.

use super::compile::KERNEL;
use super::print::includes;
use super::tree::{Program, TABLE_LENGTH};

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
