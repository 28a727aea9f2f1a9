//! How C++ spells a type, an operator and a value.

use super::tree::Binary;
use super::value::{INT, Type, UINT, Value};

pub(super) fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Signed(8) => "signed char",
        Type::Unsigned(8) => "unsigned char",
        Type::Signed(16) => "short",
        Type::Unsigned(16) => "unsigned short",
        Type::Signed(32) => "int",
        Type::Unsigned(32) => "unsigned",
        Type::Signed(64) => "long long",
        Type::Unsigned(64) => "unsigned long long",
        Type::Signed(_) => "__int128",
        Type::Unsigned(_) => "unsigned __int128",
        Type::Half => "__half",
        Type::Bfloat => "__nv_bfloat16",
        Type::Half2 => "__half2",
        Type::Bfloat2 => "__nv_bfloat162",
        Type::Float => "float",
        Type::Double => "double",
    }
}

pub(super) fn symbol(operator: Binary) -> &'static str {
    const SYMBOLS: [&str; 18] = [
        "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "<", "<=", ">", ">=", "==", "!=", "&&",
        "||",
    ];
    SYMBOLS[operator as usize]
}

pub(super) fn literal(value: Value) -> String {
    let Value { ty, bits } = value;
    let digits = |bits: u128| if bits < 1000 { bits.to_string() } else { format!("{bits:#x}") };
    match ty {
        _ if value.is_nan() => format!("({})NAN", type_name(ty)),
        Type::Float | Type::Double if value.float().is_infinite() => {
            format!("{}({})INFINITY", if value.float() < 0.0 { "-" } else { "" }, type_name(ty))
        }
        Type::Float => format!("{:?}f", value.float() as f32),
        Type::Double => format!("{:?}", value.float()),
        INT if value.signed() > i32::MIN.into() => {
            format!(
                "{}{}",
                if value.signed() < 0 { "-" } else { "" },
                digits(value.signed().unsigned_abs())
            )
        }
        UINT => digits(bits) + "u",
        _ if bits >> 64 != 0 => format!(
            "({})((unsigned __int128){}ull << 64 | {}ull)",
            type_name(ty),
            digits(bits >> 64),
            digits(bits & u128::from(u64::MAX))
        ),
        _ => format!("({}){}ull", type_name(ty), digits(bits)),
    }
}
