//! A CUDA program that holds a case as inline PTX, and prints the right and the actual values.

use std::fmt::Write;

use warpscope_launch::Pointer;
use warpscope_ptx::{Function, Item, Module, Statement};

use crate::Case;
use crate::finding::Finding;

const PRELUDE: &str = "#include <cstdio>\n#include <cstring>\n#include <vector>\n
using Bytes = std::vector<unsigned char>;
template <int Size, int Align> struct alignas(Align) Parameter { unsigned char bytes[Size]; };\n\n";

const HOST: &str = r#"static void *upload(Bytes bytes, size_t size) {
    void *device = nullptr;
    bytes.resize(size);
    cudaMalloc(&device, size);
    cudaMemcpy(device, bytes.data(), size, cudaMemcpyHostToDevice);
    return device;
}

// Prints the first word and every wrong one, and counts those.
static int compare(int output, const void *device, Bytes expected, size_t size) {
    Bytes actual(size + 4);
    expected.resize(size + 4);
    cudaMemcpy(actual.data(), device, size, cudaMemcpyDeviceToHost);
    int wrong = 0;
    for (size_t at = 0; at < size; at += 4) {
        unsigned right, got;
        std::memcpy(&right, &expected[at], 4);
        std::memcpy(&got, &actual[at], 4);
        wrong += right != got;
        if (at == 0 || right != got)
            std::printf("output %d, byte %zu: expected 0x%08x, got 0x%08x\n", output, at, right, got);
    }
    return wrong;
}

"#;

/// Without the zeros at the end.
fn initializer(bytes: &[u8]) -> String {
    let length = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    let rows = bytes[..length]
        .chunks(24)
        .map(|row| row.iter().map(u8::to_string).collect::<Vec<_>>().join(","));
    format!("{{{}}}", rows.collect::<Vec<_>>().join(",\n        "))
}

/// An expression for the place that holds a pointer's value.
fn address_of(Pointer { buffer, displacement, .. }: &Pointer) -> String {
    match displacement {
        0 => format!("&buffer{buffer}"),
        _ => format!("std::vector<char *>{{(char *)buffer{buffer} + {displacement}}}.data()"),
    }
}

fn inline(ptx: &str) -> String {
    let escaped = ptx
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| format!("        {:?}\n", line.to_owned() + "\n"));
    format!("    asm volatile(\n{}        ::: \"memory\");\n", escaped.collect::<String>())
}

fn items_text(items: Vec<Item>) -> String {
    let mut module = Module::new((8, 0), "sm_90");
    module.items = items;
    module.to_string().split_once(".address_size 64").unwrap_or_default().1.to_owned()
}

fn device_code(case: &Case) -> String {
    let mut module = case.module.isolate(&case.launch.kernel);
    module.items.retain(|item| item.name().is_some());
    let parameters = module
        .kernel(&case.launch.kernel)
        .map(|kernel| kernel.parameters.clone())
        .unwrap_or_default();
    // The PTX reads the parameters under the names that nvcc gives them.
    module.for_each_name_mut(&mut |name| match parameters.iter().position(|it| it.name == *name) {
        Some(index) => *name = format!("kernel_param_{index}"),
        None => *name = name.replace('$', "_"),
    });
    let (kernels, others): (Vec<_>, Vec<_>) = module
        .items
        .into_iter()
        .partition(|it| matches!(it, Item::Function(Function { is_kernel: true, .. })));
    let Some(Item::Function(mut kernel)) = kernels.into_iter().next_back() else {
        return String::new();
    };
    let mut text = String::new();
    if !others.is_empty() {
        text += "// Inline PTX cannot stand outside a function, so this steps out of one to declare things.\n";
        let _ = write!(
            text,
            "__global__ void declarations() {{\n{}}}\n\n",
            inline(&format!("}}{}.func declarations_end() {{", items_text(others)))
        );
    }
    let bound = kernel
        .tuning("reqntid")
        .or(kernel.tuning("maxntid"))
        .map(|it| format!("__launch_bounds__({}) ", it.iter().product::<u64>()));
    // nvcc takes only one of the two, and the limit on registers changes the code more.
    let bound = kernel
        .tuning("maxnreg")
        .and_then(<[_]>::first)
        .map(|most| format!("__maxnreg__({most}) "))
        .or(bound);
    let types = parameters.iter().map(|it| {
        match (it.dimensions.is_empty(), it.size_bytes().unwrap_or(8)) {
            (true, 8) => "unsigned long long".to_owned(),
            (true, 4) => "unsigned".to_owned(),
            (true, 2) => "unsigned short".to_owned(),
            (_, size) => format!("Parameter<{size}, {}>", it.align_bytes().unwrap_or(1)),
        }
    });
    let mut body = kernel.body.take().unwrap_or_default();
    body.retain(|statement| !matches!(statement, Statement::Loc { .. }));
    let printed = items_text(vec![Item::Function(Function::kernel("kernel", Vec::new(), body))]);
    let (types, braces) =
        (types.collect::<Vec<_>>().join(", "), &printed[printed.find('{').unwrap_or_default()..]);
    text + &format!(
        "extern \"C\" __global__ void {}kernel({types}) {{\n{}}}\n\n",
        bound.unwrap_or_default(),
        inline(braces)
    )
}

pub(crate) fn cuda_source(finding: &Finding, case: &Case, expected: &[Vec<u8>]) -> String {
    let (Finding { arch, opt, ptxas, .. }, launch) = (finding, &case.launch);
    let mut text = format!("// With ptxas {ptxas}, compare:\n");
    for opt in [0, *opt] {
        let _ = writeln!(
            text,
            "//   nvcc -arch={arch} -Xptxas -O{opt} reproduce.cu -o reproduce && ./reproduce"
        );
    }
    text = text + PRELUDE + &device_code(case) + HOST + "int main() {\n";
    for (index, buffer) in launch.buffers.iter().enumerate() {
        let _ = writeln!(
            text,
            "    void *buffer{index} = upload({}, {});",
            initializer(&buffer.bytes),
            buffer.bytes.len()
        );
    }
    for (index, buffer) in launch.buffers.iter().enumerate() {
        for pointer in &buffer.pointers {
            let _ = writeln!(
                text,
                "    cudaMemcpy((char *)buffer{index} + {}, {}, 8, cudaMemcpyHostToDevice);",
                pointer.offset,
                address_of(pointer)
            );
        }
    }
    for (index, argument) in launch.arguments.iter().enumerate() {
        let _ = writeln!(
            text,
            "    alignas(16) unsigned char argument{index}[{}] = {};",
            argument.bytes.len(),
            initializer(&argument.bytes)
        );
        for pointer in &argument.pointers {
            let _ = writeln!(
                text,
                "    std::memcpy(argument{index} + {}, {}, 8);",
                pointer.offset,
                address_of(pointer)
            );
        }
    }
    let arguments: String =
        (0..launch.arguments.len()).map(|index| format!("argument{index}, ")).collect();
    let [grid, block] = [launch.geometry.grid, launch.geometry.block]
        .map(|[x, y, z]| format!("dim3({x}, {y}, {z})"));
    let _ = write!(
        text,
        r#"    void *arguments[] = {{{arguments}nullptr}};
    cudaError_t status = cudaLaunchKernel((void *)kernel, {grid}, {block}, arguments, {}, nullptr);
    if (status == cudaSuccess) status = cudaDeviceSynchronize();
    if (status != cudaSuccess) return std::printf("%s\n", cudaGetErrorString(status)), 2;
    int wrong = 0;
"#,
        launch.geometry.dynamic_shared_bytes
    );
    for (output, ((index, _), bytes)) in launch.outputs().zip(expected).enumerate() {
        let _ = writeln!(
            text,
            "    wrong += compare({output}, buffer{index}, {}, {});",
            initializer(bytes),
            bytes.len()
        );
    }
    text + "    std::puts(wrong ? \"wrong\" : \"right\");\n    return wrong != 0;\n}\n"
}
