//! Takes programs through nvcc's front end, many to a file, since starting it costs as much as
//! compiling dozens.

use warpscope_check::{Case, CppOrigin, Error, Reference, Target};
use warpscope_cuda::{Diagnostics, Nvcc, Source};
use warpscope_launch::{Buffer, Cancellation, Direction, Geometry, Launch};
use warpscope_ptx::{Item, Module, Statement};

use super::print::includes;
use super::tree::{Program, TABLE_LENGTH, table_entry};

pub(super) const KERNEL: &str = "kernel";
const FAST_MATH: &str = "--use_fast_math";
/// Past this, a file takes so long that a campaign could not end on time.
const KERNELS_PER_FILE: usize = 128;

#[derive(Clone, Debug)]
pub struct FrontEnd {
    pub nvcc: Nvcc,
    pub target: Target,
}

/// A program's PTX and launch, and what the C++ says that it must give.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub case: Case,
    pub expected: Vec<u8>,
}

impl Program {
    /// For nvcc.
    pub fn flags(&self) -> Vec<String> {
        Vec::from_iter(self.is_fast_math.then(|| FAST_MATH.into()))
    }

    pub(super) fn input_bytes(&self) -> Vec<u8> {
        self.laid_out(&self.inputs)
    }

    /// Of the kernel in [`reproducer`](super::reproducer).
    pub fn launch(&self) -> Launch {
        let mut launch = Launch::new(KERNEL);
        launch.geometry = Geometry::linear(1, self.threads as u32);
        let table = (0..TABLE_LENGTH).flat_map(|index| table_entry(index).to_le_bytes());
        let slots = self.outputs.len() + self.global_variables().len();
        let output_bytes = self.laid_out(&vec![Vec::new(); slots]);
        launch.push_buffer(Buffer::new(Direction::In, self.input_bytes()));
        launch.push_buffer(Buffer::new(Direction::In, table.collect()));
        launch.push_buffer(Buffer::new(Direction::Out, output_bytes));
        launch.push_value(self.uniform.to_le_bytes());
        launch
    }
}

impl Compiled {
    /// How the PTX itself fails the C++, if it does.
    pub fn front_end_fault(&self, reference: &Reference) -> Option<String> {
        let outputs = reference.as_ref().map(|run| run.outputs(&self.case.launch));
        CppOrigin::fault(
            &self.expected,
            outputs.as_ref().map(|outputs| &outputs[0]).map_err(|stop| *stop),
        )
    }
}

fn without_lines(statements: &mut Vec<Statement>) {
    statements.retain(|statement| !matches!(statement, Statement::Loc { .. }));
    for statement in statements {
        if let Statement::Block(inner) = statement {
            without_lines(inner);
        }
    }
}

/// One kernel under the usual name, with nothing that names the scratch file or its place in it.
fn own_module(whole: &Module, name: &str) -> Module {
    let mut module = whole.isolate(name);
    module.items.retain(|item| item.name().is_some());
    for item in &mut module.items {
        if let Item::Function(function) = item {
            function.body.iter_mut().for_each(without_lines);
        }
    }
    module.for_each_name_mut(&mut |used| *used = used.replace(name, KERNEL));
    module
}

impl FrontEnd {
    /// In the order of the programs, all of which must be defined.
    pub fn compile(
        &self,
        programs: &[Program],
        cancellation: &Cancellation,
    ) -> Result<Vec<Result<Compiled, Diagnostics>>, Error> {
        let mut results = Vec::new();
        for is_fast_math in [false, true] {
            let alike =
                programs.iter().enumerate().filter(|(_, it)| it.is_fast_math == is_fast_math);
            let (indices, alike): (Vec<_>, Vec<_>) = alike.unzip();
            let mut compiled = Vec::new();
            for file in alike.chunks(KERNELS_PER_FILE) {
                compiled.extend(self.together(file, cancellation)?);
            }
            results.extend(indices.into_iter().zip(compiled));
        }
        results.sort_by_key(|&(index, _)| index);
        Ok(results.into_iter().map(|(_, compiled)| compiled).collect())
    }

    fn ptx(
        &self,
        kernels: &str,
        flags: Vec<String>,
        cancellation: &Cancellation,
    ) -> Result<Result<String, Diagnostics>, Error> {
        let folder =
            tempfile::tempdir().map_err(warpscope_files::Error::writing(&std::env::temp_dir()))?;
        let path = folder.path().join("programs.cu");
        warpscope_files::write(&path, includes(kernels) + kernels)?;
        let source = Source::new(path, self.target).with_flags(flags).with_flags(["-w"]);
        Ok(self.nvcc.ptx(&source, cancellation)?)
    }

    /// One failing kernel loses the whole file, so a failure splits it in two.
    fn together(
        &self,
        programs: &[&Program],
        cancellation: &Cancellation,
    ) -> Result<Vec<Result<Compiled, Diagnostics>>, Error> {
        let name = |index: usize| format!("{KERNEL}_{index}_of_many");
        let kernels: String =
            programs.iter().enumerate().map(|(index, it)| it.kernel(&name(index))).collect();
        let text = match self.ptx(&kernels, programs[0].flags(), cancellation)? {
            Ok(text) => text,
            Err(diagnostics) if programs.len() == 1 => return Ok(vec![Err(diagnostics)]),
            Err(_) => {
                let (first, second) = programs.split_at(programs.len() / 2);
                let mut results = self.together(first, cancellation)?;
                results.extend(self.together(second, cancellation)?);
                return Ok(results);
            }
        };
        let whole = warpscope_ptx::parse(&text)
            .map_err(|cause| Error::Syntax(format!("in nvcc's PTX: {cause}")))?;
        let compiled = |(index, program): (usize, &&Program)| {
            let case = Case::new(own_module(&whole, &name(index)), program.launch());
            Ok(Compiled { case, expected: program.expected().expect("the program is defined") })
        };
        Ok(programs.iter().enumerate().map(compiled).collect())
    }
}
