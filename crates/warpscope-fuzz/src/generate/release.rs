//! What the older releases of ptxas refuse, so that a campaign on one of them does not draw it.
//! Each bound is the first release that accepts the form.

use warpscope_check::Target;
use warpscope_cuda::version_order;
use warpscope_interp::Form;

/// The major and minor version of a ptxas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub(super) u32, pub(super) u32);

impl Release {
    /// Stands for any that accepts all that is drawn.
    pub const CURRENT: Self = Self(u32::MAX, 0);

    /// Of versions such as `12.4.131`.
    pub fn oldest<'a>(versions: impl IntoIterator<Item = &'a str>) -> Self {
        let releases = versions.into_iter().map(|version| match version_order(version)[..] {
            [major, minor, ..] => Self(major, minor),
            _ => Self::CURRENT,
        });
        releases.min().unwrap_or(Self::CURRENT)
    }

    /// A data-centre GPU of the newest generation that it compiles for.
    pub fn default_target(self) -> Target {
        Target::sm(match self {
            _ if self >= Self(12, 9) => 103,
            _ if self >= Self(12, 8) => 100,
            _ if self >= Self(11, 8) => 90,
            _ => 80,
        })
    }

    pub(super) fn accepts(self, form: &Form, target: Target) -> bool {
        let has = |word: &str| form.mnemonic.split('.').any(|it| it == word);
        let is_extremum = has("min") || has("max");
        let is_fp8 = has("e4m3x2") || has("e5m2x2");
        let first = match form.mnemonic.split('.').next() {
            Some("min" | "max") if form.operands.len() == 4 => Self(12, 9),
            Some("cvt") if is_fp8 && target.number < 90 => Self(12, 1),
            Some("cvt") if has("satfinite") && !is_fp8 => Self(12, 1),
            _ if has("u16x2") || has("s16x2") || is_extremum && has("relu") => Self(12, 0),
            _ => return true,
        };
        self >= first
    }
}
