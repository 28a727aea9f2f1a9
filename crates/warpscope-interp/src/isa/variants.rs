//! The rest of the manual's syntax: every combination of modifiers and types that an instruction
//! allows. A pattern may take in forms that its entry lists already.
//!
//! The selectors of the video instructions are sampled, since they run into millions.

/// The family of the forms that need a newer ptxas than most programs do, and its version of PTX.
pub const RECENT: &str = "recent";
pub const RECENT_PTX_VERSION: (u32, u32) = (9, 3);

/// As in an entry: the family, the first architecture and a pattern. `INTEGER` and its like stand
/// for the choices in [`ABBREVIATIONS`].
pub(super) const VARIANTS: &[(&str, u32, &str)] = &[
    // Comparison and selection.
    ("compare", 80, "setp.ORDER.BOOLEAN.{u,s}{16,32,64} {_,|}"),
    ("compare", 80, "setp.{eq.b,ne.b,lo.u,ls.u,hi.u,hs.u}{16,32,64} |"),
    ("compare", 80, "setp.ORDER.{u,s}{16,32,64} |"),
    ("compare", 80, "setp.{eq,ne}.BOOLEAN.b{16,32,64}"),
    ("compare", 80, "{setp.{lo,ls,hi,hs}.BOOLEAN,set.{lo,ls,hi,hs}{,.BOOLEAN}.u32}.u{16,32,64}"),
    ("compare", 80, "set.ORDER{,.BOOLEAN}.{u,s}32.{u,s}{16,32,64}"),
    ("compare", 80, "set.{eq,ne}{,.BOOLEAN}.{u,s}32.b{16,32,64}"),
    ("float", 80, "setp.RELATION{,.BOOLEAN}.{f32,ftz.f32,f64} {_,|}"),
    ("float", 80, "set.ORDER{,.BOOLEAN}.f32.{u,s}{16,32,64}"),
    ("float", 80, "set.{eq,ne}{,.BOOLEAN}.f32.b{16,32,64}"),
    ("float", 80, "set.RELATION{,.BOOLEAN}{.{u,s,f}32.{f32,f64},.ftz.{u,s,f}32.f32}"),
    ("half", 80, "setp.RELATION{,.BOOLEAN}{,.ftz}.{f16,f16x2 |}"),
    ("half", 90, "setp.RELATION{,.BOOLEAN}.{bf16,bf16x2 |}"),
    ("half", 80, "set.RELATION{,.BOOLEAN}{,.ftz}.{f16,{u,s}{16,32}}.f16"),
    ("half", 80, "set.RELATION{,.BOOLEAN}{,.ftz}.{{f16x2,u32,s32}.f16x2,f16.f32}"),
    ("half", 80, "set.{ORDER{,.BOOLEAN}.f16.{u,s}{16,32,64},RELATION{,.BOOLEAN}.f16.f64}"),
    ("half", 90, "set.RELATION{,.BOOLEAN}.{{u,s}{16,32}.bf16,{bf16x2,u32,s32}.bf16x2}"),
    (
        "half",
        90,
        "set.{ORDER{,.BOOLEAN}.bf16.{u,s}{16,32,64},RELATION{,.BOOLEAN}.bf16.f{16,32,64}}",
    ),
    ("select", 80, "selp.{u,s}{16,64}"),
    ("select", 80, "slct.{b,u,s}{16,32,64}.s32"),
    ("float", 80, "slct{.f{32,64}.s32,{,.ftz}.{{b,u,s}{16,32,64},f32,f64}.f32}"),
    ("move", 80, "mov.{{u,s}{16,64},f32,f64}"),
    (RECENT, 80, "clmad.{lo,hi}.u64"),
    // Conversion. `.sat` is refused where the destination holds every value of the source.
    ("convert", 80, "cvt.{u,s}32.{u,s}32"),
    ("saturate", 80, "cvt.sat.{{u,s}8.{u,s}16,s8.u8,u{16,32,64}.s8,u64.s16}"),
    ("saturate", 80, "cvt.pack.sat.{u4,s4,u2,s2}.s32.b32"),
    ("float", 80, "cvt.ROUND{{,.ftz}{,.sat}.f32,{,.sat}.f64}.INTEGER"),
    ("half", 80, "cvt.ROUND{,.sat}.f16.INTEGER"),
    ("half", 90, "cvt.ROUND.bf16.{u,s}{16,32,64}"),
    ("float", 80, "cvt.ROUNDi{{,.ftz}{,.sat}.INTEGER.f32,{,.sat}.INTEGER.f64}"),
    ("half", 80, "cvt.ROUNDi{,.sat}.INTEGER.f16"),
    ("half", 90, "cvt.ROUNDi.{u,s}{16,32,64}.bf16"),
    ("float", 80, "cvt{,.ROUNDi}{{,.ftz}{,.sat}.f32.f32,{,.sat}.f64.f64}"),
    ("float", 80, "cvt{.ROUND{,.ftz}{,.sat}.f32.f64,{,.ftz}{,.sat}.f64.f32}"),
    ("half", 80, "cvt.ROUND{{,.ftz}{,.sat}.f16.f32,{,.sat}.f16.f64}"),
    ("half", 80, "cvt{{,.ftz}{,.sat}.f32.f16,{,.sat}.f64.f16,{,.ROUNDi}{,.sat}.f16.f16}"),
    ("half", 90, "cvt{.ROUND{,.ftz}.bf16.f32,.ftz.f32.bf16,{,.ROUNDi}.bf16.bf16}"),
    ("half", 90, "cvt.ROUND.{bf16.f64,bf16.f16,f16.bf16}"),
    ("half", 80, "cvt.{rn,rz}{,.relu}.satfinite.{f16,bf16,f16x2,bf16x2}.f32"),
    ("half", 89, "cvt.rn.relu.f16x2.{e4m3x2,e5m2x2}"),
    // Arithmetic on floats.
    ("float", 80, "mad.ROUND{,.ftz}{,.sat}.f32"),
    ("float", 100, "{add,sub,mul,fma}.ROUND{,.ftz}.f32x2"),
    ("half", 100, "{add,sub,fma}.ROUND{,.sat}.f32.{f16,bf16}"),
    ("half", 80, "{abs,neg}.ftz.f16x2"),
    ("float", 80, "{min,max}.ftz.NaN.f32"),
    ("float", 86, "{min,max}.ftz{,.NaN}.xorsign.abs.f32"),
    ("float", 100, "{min,max}{,.ftz}{,.NaN}{,.abs}.f32 _ _ _ _"),
    ("half", 80, "{min,max}.ftz{,.NaN}.{f16,f16x2}"),
    ("half", 86, "{min,max}{,.ftz}{,.NaN}.xorsign.abs.{f16,f16x2}"),
    ("half", 86, "{min,max}{,.NaN}.xorsign.abs.{bf16,bf16x2}"),
    ("approx", 80, "{add,sub,mul}{,.ftz}{,.sat}.{f16,f16x2,f32}"),
    ("approx", 90, "{add,sub,mul}.{bf16,bf16x2}"),
    ("approx", 80, "tanh.approx.f16x2"),
    ("approx", 90, "{tanh.approx,ex2.approx.ftz}.{bf16,bf16x2}"),
    ("approx", 80, "cvt.rna.satfinite.tf32.f32"),
    ("approx", 90, "cvt.{rn,rz}{,.relu}.tf32.f32"),
    ("approx", 100, "cvt.{rn,rz}.satfinite{,.relu}.tf32.f32"),
    // Video.
    (
        "video",
        80,
        "v{add,sub,absdiff,min,max}.SIGN.SIGN.SIGN{ _ _ _, _ b2 h0, b0 b3 _ _, h0 _ b1 _}",
    ),
    (
        "video",
        80,
        "v{add,sub,absdiff,min,max}.s32.SIGN.SIGN{.sat _ h1 b0,{,.sat}.SECOND _ b0 h1 _}",
    ),
    ("video", 80, "v{add,sub,absdiff,min,max}.u32.SIGN.SIGN.add _ {_,b2} {_,h0} _"),
    ("video", 80, "v{shl,shr}.SIGN.SIGN.u32.{clamp,wrap}{ _ b3 b1,.add _ _ h0 _, h1 h0 _ _}"),
    ("video", 80, "v{shl,shr}.s32.SIGN.u32.sat.{clamp,wrap} _ b3 b1"),
    ("video", 80, "vshr.s32.SIGN.u32.{clamp,wrap}.SECOND _ h1 b2 _"),
    ("video", 80, "vset.SIGN.SIGN.ORDER{ _ _ _, _ h1 b3,.add _ b0 _ _, h0 h0 b1 _}"),
    ("video", 80, "vset.u32.SIGN.ORDER.{min,max} _ b0 _ _"),
    ("disputed", 80, "vset.s32.SIGN.ORDER.{min,max} _ b0 _ _"),
    ("disputed", 80, "vshl.s32.SIGN.u32.{clamp,wrap}.{min,max} _ h1 b2 _"),
    ("video", 80, "vmad.s32.s32.SIGN{,.po}{,.sat}{,.shr7,.shr15} _ b2 h1 _"),
    ("video", 80, "vmad.s32.u32.s32{,.po}{,.sat}{,.shr7,.shr15} _ h1 h0 _"),
    ("video", 80, "v{add,sub,avrg,absdiff,min,max}{2,4}.SIGN.SIGN.SIGN{,.sat,.add}"),
    ("video", 80, "v{add,sub,avrg,absdiff,min,max}2.SIGN.SIGN.SIGN{,.sat,.add} h10 h02 h31 _"),
    ("video", 80, "v{add,sub,avrg,absdiff,min,max}4.SIGN.SIGN.SIGN{,.sat,.add} b31 b5140 b2367 _"),
    ("video", 80, "vset2.SIGN.SIGN.ORDER{,.add}{, h1 h20 h13 _}"),
    ("video", 80, "vset4.SIGN.SIGN.ORDER{,.add}{, b210 b6031 b4472 _}"),
];

/// Those that only a target with the suffix `a` or `f` has.
pub(super) const SPECIFIC_VARIANTS: &[(&str, u32, &str)] = &[
    ("half", 100, "cvt.rn.satfinite{,.relu}.{e2m1x2,e2m3x2,e3m2x2}.f32"),
    ("half", 100, "cvt.rn{,.relu}.f16x2.{e2m1x2,e2m3x2,e3m2x2}"),
    ("half", 100, "cvt{.{rz,rp}{,.satfinite}.ue8m0x2.{f32,bf16x2},.rn.bf16x2.ue8m0x2}"),
    (RECENT, 120, "{{add,sub}{,.sat}.{u,s}8x4,neg.s8x4}"),
    (RECENT, 120, "add.sat.{u32,u16x2,s16x2}"),
    (RECENT, 120, "{min,max}.{u8x4,s8x4,relu.s8x4}"),
];

/// Each comes before those that its choices use.
pub(super) const ABBREVIATIONS: [(&str, &str); 7] = [
    ("BOOLEAN", "{and,or,xor}"),
    ("INTEGER", "{u,s}{8,16,32,64}"),
    ("RELATION", "{ORDER{,u},num,nan}"),
    ("ORDER", "{eq,ne,lt,le,gt,ge}"),
    ("ROUND", "{rn,rz,rm,rp}"),
    ("SECOND", "{add,min,max}"),
    ("SIGN", "{u32,s32}"),
];
