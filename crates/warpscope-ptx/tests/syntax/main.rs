use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpscope_ptx::{MAX_NESTING, Operand, Statement, flatten, outline, parse, with_header};

const LANGUAGE: &str = include_str!("language.ptx");

fn in_kernel(body: &str) -> String {
    format!(".version 8.0\n.target sm_90\n.entry k()\n{{\n{body}\n}}\n")
}

fn first_operand(text: &str) -> Operand {
    let module = parse(&in_kernel(&format!("op {text};"))).unwrap();
    match &module.kernel("k").unwrap().body.as_ref().unwrap()[0] {
        Statement::Instruction(instruction) => instruction.operands[0].clone(),
        other => panic!("not an instruction: {other}"),
    }
}

#[test]
fn printing_then_parsing_gives_the_same_tree() {
    let module = parse(LANGUAGE).unwrap();
    assert_eq!(parse(&module.to_string()).unwrap(), module);
}

#[test]
fn line_endings_marks_and_comments_do_not_change_the_tree() {
    let saved = format!("\u{feff}// Größe 大小\r\n{}\0\0", LANGUAGE.replace('\n', "\r\n"));
    assert_eq!(parse(&saved).unwrap(), parse(LANGUAGE).unwrap());
    assert_eq!(outline(&saved).unwrap().kernels.len(), 1);
}

#[test]
fn instructions_keep_their_modifiers_and_lines() {
    let module = parse(&in_kernel("\n@!p never.heard::of.2d a,\n b;")).unwrap();
    let body = module.kernel("k").unwrap().body.as_ref().unwrap();
    let Some(Statement::Instruction(instruction)) = flatten(body).next() else { panic!() };
    assert_eq!(instruction.modifiers, ["heard::of", "2d"]);
    assert_eq!(instruction.position.line, 6);
    assert_eq!(instruction.to_string(), "@!p never.heard::of.2d a, b;");
}

#[test]
fn constants_fold_by_the_rules_of_the_manual() {
    for (text, value) in [
        ("010", 8),
        ("0b101U", 5),
        ("1 + 2 * 3", 7),
        ("-7 / 2", -3),
        ("-8 >> 1", -4),
        ("(.u64)-8 >> 60", 15),
        ("-1 < 1", 1),
        ("-1 < 1U", 0),
        ("~0 >> 63", 1),
        ("0 ? 4 : 5", 5),
        ("0xffffffffffffffff", -1),
    ] {
        assert_eq!(first_operand(text), Operand::Integer(value), "{text}");
    }
    assert_eq!(first_operand("-1.5e1"), Operand::F64((-15f64).to_bits()));
    assert_eq!(first_operand("[a - 2 * 4]"), Operand::address("a", -8));
}

#[test]
fn an_error_names_its_place_and_cause() {
    let error = parse(&in_kernel("/* é */ add.u32 a b;")).unwrap_err();
    assert_eq!(error.to_string(), "line 5, column 19: expected `,` or `;`, found `b`");
    assert!(parse(&in_kernel("/* open")).unwrap_err().message.contains("never ends"));
    assert!(parse(&in_kernel("op 1 / 0;")).unwrap_err().message.contains("division by zero"));
}

#[test]
fn deep_nesting_is_refused() {
    for opener in ["{", "op (", "op -", "op [", "op 1?"] {
        let (start, repeated) = opener.split_at(if opener.len() > 1 { 3 } else { 0 });
        let error = parse(&in_kernel(&format!("{start}{}", repeated.repeat(100_000)))).unwrap_err();
        assert!(error.message.contains(&MAX_NESTING.to_string()), "{opener}: {error}");
    }
}

#[test]
fn the_outline_follows_calls_to_shared_memory() {
    let outline = outline(LANGUAGE).unwrap();
    assert_eq!(outline.problems, []);
    let [kernel] = &outline.kernels[..] else { panic!("expected one kernel") };
    let sizes: Vec<_> = kernel.signature.parameters.iter().map(|it| it.size_bytes()).collect();
    assert_eq!(sizes, [Some(8), Some(24), Some(4)]);
    assert!(kernel.variables.iter().any(|variable| variable.name == "own"));
    assert_eq!(kernel.outer_shared.iter().map(|it| &it.name).collect::<Vec<_>>(), ["tally"]);
    assert!(LANGUAGE[kernel.span.clone()].ends_with("ret;\n}"));
}

#[test]
fn the_outline_survives_what_it_cannot_read() {
    let text = ".version 8.0 .target sm_90
        .visible .entry strange() { what ?? is # this; }
        .visible .entry broken(.param) { ret; }
        .visible .entry fine() { ret; }";
    let outline = outline(text).unwrap();
    let names: Vec<_> = outline.kernels.iter().map(|kernel| &kernel.signature.name).collect();
    assert_eq!(names, ["strange", "fine"]);
    assert_eq!(outline.problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [3]);
}

#[test]
fn a_new_header_moves_no_line() {
    let text = "// .target sm_50\n.version 8.8\n.target sm_90a, debug\n.entry sm_1() { ret; }";
    let expected = "// .target sm_50\n.version 7.0\n.target sm_80 \n.entry sm_1() { ret; }";
    assert_eq!(with_header(text, (7, 0), "sm_80"), expected);
}

#[test]
fn an_isolated_kernel_keeps_what_it_reaches() {
    let module = parse(LANGUAGE).unwrap().isolate("tour");
    let names: Vec<_> = module.items.iter().filter_map(|item| item.name()).collect();
    assert_eq!(names, ["tally", "bytes", "bump", "tour", "bump"]);
}

#[test]
fn renaming_reaches_every_mention() {
    let mut module = parse(LANGUAGE).unwrap();
    module
        .for_each_name_mut(&mut |name| *name = name.replace("bump", "raise").replace("grid", "g"));
    let renamed = LANGUAGE.replace("bump", "raise").replace("grid", "g");
    assert_eq!(module, parse(&renamed).unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn damaged_text_is_refused_or_survives_a_round_trip(
        cut in 0..LANGUAGE.len() - 8,
        length in 0..8usize,
        inserted in "[-+!|.,;:@(){}<>\"/*%0a é\\[\\]]{0,3}",
    ) {
        let text = format!("{}{inserted}{}", &LANGUAGE[..cut], &LANGUAGE[cut + length..]);
        let outlined = outline(&text);
        if let Ok(module) = parse(&text) {
            prop_assert_eq!(outlined.unwrap().kernels.len(), module.kernels().count());
            prop_assert_eq!(parse(&module.to_string()), Ok(module));
        }
    }
}
