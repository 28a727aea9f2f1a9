//! A program as C++.

use std::fmt::Write;

use super::spelling::{literal, symbol, type_name};
use super::tree::{
    Arm, Expression, Home, Jump, Part, Piece, Place, Program, SLOT_BYTES, Shape, Statement, Unary,
    Variable,
};

const INDENT: &str = "    ";
const HIDE: &str = r#"([](auto x) { asm volatile("" :: "l"(&x) : "memory"); return x; })"#;

struct Printer<'a> {
    program: &'a Program,
    text: String,
}

impl Printer<'_> {
    fn line(&mut self, depth: usize, line: &str) {
        let _ = writeln!(self.text, "{}{line}", INDENT.repeat(depth));
    }

    fn place(&self, Place { variable, part }: &Place) -> String {
        match (part, self.program.variables[*variable].shape) {
            (Part::Cell(_), Shape::Scalar | Shape::Counter) => format!("v{variable}"),
            (Part::Cell(cell), Shape::Array) => format!("v{variable}[{cell}]"),
            (Part::Cell(cell), _) => format!("v{variable}.{}", ["x", "y", "z", "w"][*cell]),
            (Part::Element(index), _) => format!("v{variable}[{}]", self.whole(index)),
            (Part::Byte(index), _) => {
                format!("((unsigned char *)&v{variable})[{}]", self.whole(index))
            }
        }
    }

    /// The array in a slot of `in` or `out`.
    fn slot(&self, buffer: &str, ty: &str, slot: usize) -> String {
        match slot * SLOT_BYTES * self.program.threads {
            0 => format!("(({ty} *){buffer})"),
            offset => format!("(({ty} *)({buffer} + {offset}))"),
        }
    }

    /// In brackets, unless it needs none.
    fn operand(&self, expression: &Expression) -> String {
        let text = self.whole(expression);
        let is_compound = matches!(expression, Expression::Binary(..) | Expression::Select(_));
        if is_compound || text.starts_with('-') { format!("({text})") } else { text }
    }

    fn whole(&self, expression: &Expression) -> String {
        match expression {
            Expression::Constant(value) => literal(*value),
            Expression::Thread => "threadIdx.x".into(),
            Expression::Uniform => "n".into(),
            Expression::Input { slot, is_own, piece } => {
                let index = match (*piece, is_own) {
                    (Some(Piece { ty, index }), true) => {
                        let length = self.program.inputs[*slot][0].ty.bits() / ty.bits();
                        format!("{length} * threadIdx.x + {index}")
                    }
                    (None, true) => "threadIdx.x".into(),
                    (piece, false) => piece.map_or(0, |piece| piece.index).to_string(),
                };
                let ty = format!("const {}", type_name(self.program.type_of(expression)));
                format!("{}[{index}]", self.slot("in", &ty, *slot))
            }
            Expression::Outlined(inner) => {
                format!("([=]() __attribute__((noinline)) {{ return {}; }})()", self.whole(inner))
            }
            Expression::Hidden(inner) => format!("{HIDE}({})", self.whole(inner)),
            // A narrow unsigned bit-field would be promoted to int.
            Expression::Read(place @ Place { variable, part: Part::Cell(cell) })
                if self.program.variables[*variable].cells[*cell].width.is_some() =>
            {
                format!("({}){}", type_name(self.program.type_at(place)), self.place(place))
            }
            Expression::Read(place) => self.place(place),
            Expression::Table(index) => format!("table[{}]", self.whole(index)),
            Expression::Cast(ty, operand) => {
                format!("({}){}", type_name(*ty), self.operand(operand))
            }
            Expression::Unary(operator, operand) => {
                let sign = match operator {
                    Unary::Negate => '-',
                    Unary::Complement => '~',
                    Unary::Not => '!',
                };
                format!("{sign}{}", self.operand(operand))
            }
            Expression::Binary(operator, operands) => {
                format!(
                    "{} {} {}",
                    self.operand(&operands[0]),
                    symbol(*operator),
                    self.operand(&operands[1])
                )
            }
            Expression::Select(operands) => {
                let [condition, first, second] =
                    [0, 1, 2].map(|index| self.operand(&operands[index]));
                format!("{condition} ? {first} : {second}")
            }
            Expression::Call(intrinsic, operands) => {
                let arguments: Vec<_> = operands.iter().map(|it| self.whole(it)).collect();
                format!("{}({})", intrinsic.name, arguments.join(", "))
            }
        }
    }

    /// An array in memory, of which each thread has a row.
    fn declare_row(&mut self, index: usize, Variable { home, cells, .. }: &Variable) {
        let (ty, length) = (type_name(cells[0].ty), cells.len());
        let declaration = if *home == Home::Shared {
            self.line(1, &format!("__shared__ __align__(16) {ty} rows{index}[32][{length}];"));
            format!("auto &v{index} = rows{index}[threadIdx.x];")
        } else {
            let earlier = self.program.global_variables().partition_point(|&it| it < index);
            let slot = self.program.outputs.len() + earlier;
            let offset = slot * SLOT_BYTES * self.program.threads;
            format!("auto &v{index} = (({ty} (*)[{length}])(out + {offset}))[threadIdx.x];")
        };
        self.line(1, &declaration);
        for (at, cell) in cells.iter().enumerate() {
            self.line(1, &format!("v{index}[{at}] = {};", self.whole(&cell.initial)));
        }
    }

    fn declare(&mut self, index: usize, variable: &Variable) {
        let Variable { shape, home: Home::Thread, cells } = variable else {
            return self.declare_row(index, variable);
        };
        let ty = type_name(cells[0].ty);
        let values = Vec::from_iter(cells.iter().map(|cell| self.whole(&cell.initial))).join(", ");
        let declaration = match shape {
            Shape::Counter => return,
            Shape::Scalar => format!("{ty} v{index} = {values};"),
            Shape::Array => format!("{ty} v{index}[{}] = {{{values}}};", cells.len()),
            Shape::Vector => {
                let sign = if cells[0].ty.is_signed() { "" } else { "u" };
                let base = ["char", "short", "int"][cells[0].ty.size_bytes() / 2];
                format!("{sign}{base}{} v{index} = {{{values}}};", cells.len())
            }
            Shape::Struct => {
                let members = cells.iter().zip(["x", "y", "z"]).map(|(cell, name)| {
                    let width = cell.width.map(|width| format!(" : {width}")).unwrap_or_default();
                    format!("{} {name}{width}; ", type_name(cell.ty))
                });
                format!("struct {{ {}}} v{index} = {{{values}}};", String::from_iter(members))
            }
        };
        self.line(1, &declaration);
    }

    fn scoped(&mut self, lines: &[String]) {
        if let [only] = lines {
            return self.line(1, only);
        }
        self.line(1, "{");
        for line in lines {
            self.line(2, line);
        }
        self.line(1, "}");
    }

    fn loop_head(&self, counter: usize, end: &Expression, step: i32) -> String {
        let ty = type_name(self.program.variables[counter].cells[0].ty);
        let (name, end) = (format!("v{counter}"), self.whole(end));
        match step {
            ..0 => format!("for ({ty} {name} = {end}; {name} > 0; {name}--) {{"),
            _ => format!(
                "for ({ty} {name} = 0, {name}_end = {end}; {name} < {name}_end; {name} += {step}) {{"
            ),
        }
    }

    fn switch(&mut self, depth: usize, selector: &Expression, arms: &[Arm]) {
        self.line(depth, &format!("switch ({}) {{", self.whole(selector)));
        for (index, arm) in arms.iter().enumerate() {
            let is_last = index + 1 == arms.len();
            self.line(depth, &if is_last { "default:;".into() } else { format!("case {index}:") });
            self.block(depth + 1, &arm.body);
            if !arm.falls_through && !is_last {
                self.line(depth + 1, "break;");
            }
        }
        self.line(depth, "}");
    }

    fn block(&mut self, depth: usize, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Assign(place, value) => {
                    self.line(depth, &format!("{} = {};", self.place(place), self.whole(value)));
                }
                Statement::Copy { to, from } => {
                    self.line(depth, &format!("memcpy(&v{to}, &v{from}, sizeof v{to});"))
                }
                Statement::If { condition, then, otherwise } => {
                    self.line(depth, &format!("if ({}) {{", self.whole(condition)));
                    self.block(depth + 1, then);
                    if !otherwise.is_empty() {
                        self.line(depth, "} else {");
                        self.block(depth + 1, otherwise);
                    }
                    self.line(depth, "}");
                }
                Statement::For { counter, end, step, may_unroll, body } => {
                    if !may_unroll {
                        self.line(0, "#pragma unroll 1");
                    }
                    self.line(depth, &self.loop_head(*counter, end, *step));
                    self.block(depth + 1, body);
                    self.line(depth, "}");
                }
                Statement::Switch { selector, arms } => self.switch(depth, selector, arms),
                Statement::JumpIf(jump, condition) => {
                    let word = if *jump == Jump::Break { "break" } else { "continue" };
                    self.line(depth, &format!("if ({}) {word};", self.whole(condition)))
                }
                Statement::Exchange { to, how, value } => {
                    self.scoped(&how.lines(&self.place(to), &self.whole(value)))
                }
            }
        }
    }
}

impl Program {
    /// A kernel that takes the inputs, the table, the outputs and a number.
    pub(super) fn kernel(&self, name: &str) -> String {
        let mut printer = Printer { program: self, text: String::new() };
        let parameters = "const char *__restrict__ in, const unsigned *__restrict__ table, char *out, unsigned n";
        let limit = self.most_registers.map(|it| format!("__maxnreg__({it}) ")).unwrap_or_default();
        printer.line(0, &format!("extern \"C\" __global__ void {limit}{name}({parameters}) {{"));
        if self.is_aligned {
            printer.line(1, "in = (const char *)__builtin_assume_aligned(in, 16);");
            printer.line(1, "out = (char *)__builtin_assume_aligned(out, 16);");
        }
        for index in self.used_variables() {
            printer.declare(index, &self.variables[index]);
        }
        printer.block(1, &self.body);
        for (slot, place) in self.outputs.iter().enumerate() {
            let array = printer.slot("out", type_name(self.type_at(place)), slot);
            printer.line(1, &format!("{array}[threadIdx.x] = {};", printer.place(place)));
        }
        printer.text + "}\n"
    }
}

/// The headers that kernels need. Each costs the compiler about half a second.
pub(super) fn includes(kernels: &str) -> String {
    let headers = [("memcpy", "cstring"), ("half", "cuda_fp16.h"), ("bfloat", "cuda_bf16.h")];
    let needed = headers.iter().filter(|(sign, _)| kernels.contains(sign));
    needed.map(|(_, header)| format!("#include <{header}>\n")).collect()
}
