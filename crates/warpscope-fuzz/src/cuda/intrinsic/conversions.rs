//! Conversions that name their rounding.

use super::Family;
use super::rounding::{DIRECTIONS, Real};
use crate::cuda::value::Type::{self, Bfloat, Double, Float, Half};
use crate::cuda::value::{INT, LONG, UINT, ULONG, Value};

const INTEGERS: [(Type, &str); 6] = [
    (Type::Signed(16), "short"),
    (Type::Unsigned(16), "ushort"),
    (INT, "int"),
    (UINT, "uint"),
    (LONG, "ll"),
    (ULONG, "ull"),
];
const FLOATS: [(Type, &str); 4] =
    [(Half, "half"), (Bfloat, "bfloat16"), (Float, "float"), (Double, "double")];

fn with_integer(family: &mut Family, float: (Type, &str), integer: (Type, &str)) {
    let ((float, float_name), (integer, integer_name)) = (float, integer);
    for (suffix, direction) in DIRECTIONS {
        family.add(
            integer,
            format!("__{float_name}2{integer_name}_{suffix}"),
            &[float],
            move |it| {
                let whole = direction.whole(it[0].float());
                // Only the functions of the 16-bit floats say that they clamp.
                match float.is_narrow_float() {
                    true => (!whole.is_nan()).then(|| integer.clamp(whole as i128) as u128),
                    false => Some(Value::whole(integer, whole)?.bits),
                }
            },
        );
        if float != Double || integer.bits() == 64 {
            let name = format!("__{integer_name}2{float_name}_{suffix}");
            family.add(float, name, &[integer], move |it| {
                Some(Real::integer(it[0].signed()).rounded(float, direction)?.bits)
            });
        }
    }
}

fn between_floats(family: &mut Family) {
    let narrowings = [
        (Float, "__float2half", Half),
        (Float, "__float2bfloat16", Bfloat),
        (Double, "__double2float", Float),
    ];
    for (from, stem, to) in narrowings {
        for (suffix, direction) in DIRECTIONS {
            family.add(to, format!("{stem}_{suffix}"), &[from], move |it| {
                Some(Real::exact(it[0].float()).rounded(to, direction)?.bits)
            });
        }
    }
    let to_nearest = [
        (Half, "__half2float", Float),
        (Bfloat, "__bfloat162float", Float),
        (Double, "__double2half", Half),
        (Double, "__double2bfloat16", Bfloat),
        (Bfloat, "__half", Half),
        (Half, "__nv_bfloat16", Bfloat),
    ];
    for (from, name, to) in to_nearest {
        family.add(to, name, &[from], move |it| Some(Value::rounded(to, it[0].float()).bits));
    }
}

pub(super) fn all(family: &mut Family) {
    between_floats(family);
    for float in FLOATS {
        for integer in INTEGERS {
            if float.0.is_narrow_float() || integer.0.bits() >= 32 {
                with_integer(family, float, integer);
            }
        }
    }
}
