//! The shapes that an optimiser looks for, as trees in prefix notation.
//!
//! | Word | Stands for |
//! |---|---|
//! | `#`, `@` | The width, and half of it |
//! | `?` | `u` or `s`, the same throughout |
//! | `%` | A float type |
//! | `{one,other}` | Either; `REL` and `LOGIC` are common choices |
//! | `a b c`, `p q`, `n` | Values, predicates and a count, each a variable or a tree |
//! | `k j`, `W`, `W-k`, `W-j`, `k+j` | Shift counts, and the width |
//! | `bit`, `low`, `field`, `byte`, `sign` | `1 << k`, `j` low bits, those shifted by `k`, one byte, the top bit |
//! | `x y`, `_` | Constants that may recur, and any constant |
//! | `sel`, `unit` | A selector for `prmt`, and a float such as 0 or 1 |
//! | `~x`, `-x`, `x+1`, `x-1` | Constants made from another |
//! | `ld.s8`, `pack`, `lo`, `hi` | A narrow load, and the moves that join and split registers |

pub(super) const ABBREVIATIONS: [(&str, &str); 3] =
    [("REL", "{eq,ne,lt,le,gt,ge}"), ("LOGIC", "{and,or,xor}"), ("MINMAX", "{min,max}")];

/// What ptxas folds into the instruction that reads it, or learns bits or a range from.
pub(super) const OPERANDS: &[&str] = &[
    "neg.s# a",
    "neg.s# a",
    "sub.?# {0,0,-1,1,x} a",
    "not.b# a",
    "xor.b# a {-1,sign,1}",
    "abs.s# a",
    "and.b# a {low,low,byte,field,bit,~low,~sign,1,255,65535}",
    "or.b# a {bit,low,sign,~low,1,x}",
    "shl.b# a {k,k,8,16,W-1}",
    "shr.?# a {k,k,8,16,W-1}",
    "add.?# a {1,-1,x,bit,sign}",
    "mul.lo.?# a {bit,bit+1,bit-1,-bit,-1,x}",
    "MINMAX.?# a {0,x,low,-bit}",
    "selp.b# {1,-1,0,x} {0,0,y} p",
    "selp.b# a {0,-1,x} p",
    "cvt.?#.?{8,@} a",
    "cvt.?#.?{32,64,16} a",
    "ld.?{8,16,@}",
    "{lo,hi} a",
    "pack {a,a,0,x} {b,a,0,-1}",
    "mul.hi.?# a {b,x,bit}",
    "mul.wide.?@ a {b,x,bit}",
    "prmt.b32 a {b,0,a} sel",
    "bfe.?# a k j",
    "{popc.b,clz.b,bfind.?,brev.b}# a",
    "set.REL.u32.?# a {b,x}",
];

pub(super) const INTEGERS: &[&str] = &[
    // Rotations, funnels and shifts of shifts.
    "{or.b,or.b,xor.b,add.u}# (shl.b# a k) (shr.{u,u,s}# {a,b} W-k)",
    "or.b# (shl.b# a n) (shr.u# {a,b} (sub.u32 W n))",
    "or.b# (shr.u# a (and.b32 n W-1)) (shl.b# a (and.b32 (neg.s32 n) W-1))",
    "shr.?# (shl.b# a k) {k,j,k+j}",
    "shl.b# (shr.?# a k) {k,j}",
    "{shl.b,shr.?}# ({shl.b,shr.u,shr.s}# a {k,n}) {j,W-k,n}",
    "{shl.b,shr.?}# {a,1,-1,x} ({and.b32,min.u32,xor.b32,or.b32,add.u32} n {W-1,W,k})",
    "{shl.b,shr.?}# ({and.b,or.b,xor.b,add.u,mul.lo.u}# a {x,field,low,bit}) k",
    "shf.{l,r}.{wrap,clamp}.b32 {a,0,-1} {a,b,0,(shr.s32 a 31)} {k,n,W,(and.b32 n {31,63})}",
    "{lo,hi} ({shl.b,shr.?}64 {(pack a b),(cvt.?64.?32 a)} {k,n,32,k+j})",
    // Fields and bytes.
    "and.b# (shr.?# a {k,n}) {low,1,255,field}",
    "and.b# (shl.b# a k) {field,~low,x,byte}",
    "{or.b,xor.b,add.u}# (and.b# a ~field) (and.b# (shl.b# b k) field)",
    "{or.b,xor.b,add.u}# (and.b# a x) (and.b# {b,a} {~x,y})",
    "or.b# (and.b# a c) (and.b# b (not.b# c))",
    "{or.b,add.u}# (shl.b# a {8,16,24,j}) (and.b# b {255,65535,low})",
    "{or.b,xor.b}# (and.b# a byte) (and.b# ({shl.b,shr.?}# b {8,16,24}) {255,65280,byte})",
    "or.b# (or.b# (shl.b# ld.u8 {8,16}) ld.?8) (shl.b# a {16,24})",
    "and.b# a ({add.u#,xor.b#} (shl.b# {1,-1} n) -1)",
    "sub.?# (xor.b# (and.b# a bit-1) {bit,sign}) bit",
    "bfe.?# ({shl.b,shr.u,shr.s}# a j) {k,n} {j,W-k,1,8,16}",
    "{and.b# (bfe.?# a k j) low,shl.b# (bfe.?# a k j) k,bfe.?# (bfi.b# a b k j) {k,0} j}",
    "bfi.b# {a,-1,0,(shr.u# a k)} {b,0,a} {k,0,8,16} {j,8,16,W-k}",
    "prmt.b32 (prmt.b32 a {b,0,x} sel) {a,c,0,(prmt.b32 b c sel)} sel",
    "{and.b32,or.b32} (prmt.b32 a {b,0} sel) {255,65535,byte,x}",
    "{shl.b32,shr.?32} (prmt.b32 a {b,0} sel) {8,16,24,k}",
    "prmt.b32 ({shl.b32,shr.?32} a {8,16,24}) {b,0,(and.b32 b byte)} sel",
    "cvt.?#.?{8,16} ({shr.u,shr.s,shl.b}# a {8,16,24,k})",
    "szext.{wrap,clamp}.?32 ({shr.?32 a k,and.b32 a low}) {j,8,16,n}",
    // Logic that becomes one table.
    "LOGIC.b# (LOGIC.b# a {b,x}) {a,c,y,(not.b# a),(LOGIC.b# {a,b} {c,y})}",
    "not.b# (LOGIC.b# (not.b# a) {b,x})",
    "lop3.b32 (lop3.b32 a b {c,x} _) {a,y,0,-1} {b,c,(not.b32 a)} _",
    "lop3.b32 {a,x} {a,b,(not.b32 b)} {a,y,0,-1} _",
    "LOGIC.b# a ({neg.s# a,add.u# a -1,shr.s# a W-1})",
    // Sums and products.
    "{add,sub}.?# ({add,sub}.?# {a,x} b) {a,b,c,y,(neg.s# c)}",
    "{add,sub}.?# (not.b# a) {1,b,(not.b# b)}",
    "{add,sub}.?# {(shl.b# a k),(shr.?# a k)} {a,b,x,(shl.b# b {k,j})}",
    "{add,sub}.?# {a,x} {(shl.b# b k),(shr.?# b k),(shl.b# (neg.s# b) k)}",
    "{add,sub}.?# (mul.{lo,hi}.?# a {b,x}) {c,y,(mul.lo.?# a {c,y})}",
    "mul.{lo,hi}.?# ({add.u,sub.u,mul.lo.u,or.b}# a x) {y,b,bit}",
    "mul.{lo,hi}.?# {(shl.b# a k),(neg.s# a),(and.b# a low)} {x,b,(neg.s# b),(shl.b# 1 n)}",
    "mad.{lo,hi}.?# {a,(neg.s# a)} {0,1,-1,bit,-bit,x} {b,a,y,(neg.s# b)}",
    "{add,sub}.?# {a,x} (mul.wide.?@ b {c,x,bit,-bit})",
    "mul.lo.?# (cvt.?#.?@ a) {(cvt.{?,u,s}#.{?,u,s}@ b),x,low}",
    "add.?# {a,x} (shl.b# (cvt.?#.?@ ({add,sub}.?@ b y)) k)",
    "{shr.?# (mul.wide.?@ a {b,x}) {@,k},hi (mad.wide.?32 a {b,x} c)}",
    "shr.?# (mul.hi.?# a x) k",
    "{div,rem}.?# {a,(mul.lo.?# a x),(and.b# a low)} {x,bit,-bit,3,7,10}",
    "shr.s# (add.s# a (shr.u# (shr.s# a W-1) W-k)) k",
    "shr.?# (add.?# (add.?# a b) {0,1}) 1",
    "mad.lo.?# (and.b# a {255,65535}) (shr.?# b {24,16}) c",
    "mad.lo.s32 (bfe.?32 a 8 8) (bfe.?32 b 8 8) (mad.lo.s32 (cvt.?32.?8 a) (cvt.?32.?8 b) c)",
    // Carries.
    "{add,sub}.?# c (selp.b# {1,-1} 0 (setp.{lt,ge}.u# (add.u# a b) {a,b}))",
    "{add,sub}.?# ({add,sub}.?# a b) (selp.b# {1,0,-1} {0,1} p)",
    "{lo,hi} ({add,sub}.?64 {(pack a b),(cvt.?64.?32 a)} {x,c,(cvt.?64.?32 c),(pack 0 c)})",
    "cvt.?#.?@ ({add.?,sub.?,mul.lo.?,min.?,max.?,xor.b}@ (cvt.?@.?# a) {b,x})",
    // Choices that are a minimum, a magnitude, a clamp or a mask.
    "selp.b# a b (setp.REL.?# {a b,b a})",
    "selp.b# {a x,x a,a x+1,x-1 a} (setp.REL.?# a x)",
    "selp.b# {(neg.s# a) a,a (neg.s# a)} (setp.REL.s# a {0,0,-1,1})",
    "selp.b# (sub.?# a b) {0,(sub.?# b a)} (setp.REL.?# a b)",
    "selp.b# {-1,sign-1} (add.?# a b) (setp.REL.?# (add.?# a b) a)",
    "selp.b# (selp.b# {a,x} b p) {c,a,y} {p,q,(not.pred p)}",
    "selp.b# ({add.u,or.b,xor.b,and.b,sub.u}# a {b,1,bit}) a p",
    "selp.b# {x x+1,bit 0,x -x,x ~x,0 -1} p",
    "selp.b# {0,x} ({shl.b,shr.?}# a n) (setp.{gt,ge}.u32 n {W-1,W})",
    "selp.b32 {W,-1,0} ({clz.b,bfind.u}# a) (setp.eq.u# a 0)",
    "{add.u,sub.u,mul.lo.u,and.b,or.b,xor.b,min.?}# (selp.b# x y p) {a,x,(selp.b# b _ {p,q})}",
    "sub.s# (xor.b# a (shr.s# a W-1)) (shr.s# a W-1)",
    "abs.s# ({sub.?# a b,neg.s# a,abs.s# a,mul.lo.s# a x})",
    "add.?# (abs.s# (sub.?# {a b,ld.u8 ld.u8})) c",
    "sub.?# (max.?# a b) {b,(min.?# a b)}",
    "MINMAX.?# (MINMAX.{?,?,u,s}# a {b,x,0}) {c,a,y,0,255,low}",
    "min.s# (max.s# {a,(add.s# a b)} {0,-bit}) bit-1",
    "max.s# (min.s# a {127,255,32767,65535}) {-128,0,-32768}",
    "MINMAX.?# ({add,sub}.?# {a,x} {b,y}) {c,a,0,x,(add.?# a c)}",
    "{neg.s,not.b}# (MINMAX.?# ({neg.s,not.b}# a) {x,(neg.s# b),(not.b# b)})",
    "MINMAX.?# a ({neg.s,not.b,abs.s}# a)",
    // Counts.
    "{sub.u32 W-1,xor.b32 W-1,add.u32 1} (clz.b# {a,(brev.b# a),(or.b# a 1),(not.b# a)})",
    "{shr.u32 (clz.b# a) {4,5,6},popc.b# (and.b# a {bit,low,(add.u# a -1)})}",
    // Through floats.
    "cvt.pack.sat.{u8,s8}.s32.b32 (cvt.{rni,rzi}.s32.f32 a) {0,(cvt.{rni,rzi}.s32.f32 b)} {0,c}",
    "min.?32 (cvt.{rni,rzi,rmi}.?32.f32 a) {255,127,65535,x}",
    "cvt.{rzi,rni}.?#.f{32,64} (cvt.{rn,rz}.f{32,64}.?# a)",
];

pub(super) const PREDICATES: &[&str] = &[
    "setp.REL.?# a {b,x,0,-1,1,sign,sign-1}",
    "setp.REL.?# a {b,x,0,-1,1,sign,sign-1}",
    "setp.{eq,ne}.?# (and.b# a {bit,low,field,sign}) {0,0,bit,field}",
    "setp.REL.?# (and.b# (shr.?# a {k,n}) {1,low}) {0,1}",
    "setp.REL.?# (and.b# a (shl.b# 1 n)) 0",
    "setp.REL.?# ({and.b,or.b,min.?,max.?,rem.?}# a x) {x,x+1,x-1,0,a}",
    "setp.REL.?# (shr.?# a k) {0,-1,low,x}",
    "setp.REL.?# (shl.b# a k) {0,x,bit,(shl.b# b k)}",
    "setp.REL.?# ({add,sub}.?# a {b,x,1}) {0,a,y,x,(add.?# c x)}",
    "setp.REL.?# ({xor.b,or.b,and.b}# a b) {0,0,-1,a}",
    "setp.REL.?# ({neg.s,not.b,abs.s}# a) {0,x,a,(neg.s# b),(not.b# b)}",
    "setp.REL.?# (mul.{lo,hi}.?# a {b,x}) {0,y}",
    "setp.REL.?# (MINMAX.?# a b) {a,c,x}",
    "setp.REL.?# (selp.b# {x,a} y p) {x,y,0}",
    "setp.REL.?# (cvt.{u#.u,s#.s}{8,@} a) {x,low,bit,-bit,a,(cvt.{u#.u,s#.s}@ b)}",
    "setp.REL.?# ld.{u,s}{8,16} {0,127,128,255,256,-128,32767,65535,ld.?8}",
    "setp.REL.?32 ({popc.b,clz.b,bfind.?}# a) {0,1,W,W-1,-1}",
    "LOGIC.pred (setp.REL.?# a x) (setp.REL.{?,?,u,s}# a {y,x,x+1})",
    "LOGIC.pred (setp.REL.?# a b) (setp.REL.{?,u,s}# {a b,b a,a c})",
    "LOGIC.pred (setp.{eq,ne,lt}.?# a 0) (setp.{eq,ne,lt}.?# b 0)",
    "or.pred (setp.lt.?# a b) (and.pred (setp.eq.?# a b) (setp.{lt,le}.u# c x))",
    "LOGIC.pred (setp.ne.b32 (and.b32 a 2) 0) (LOGIC.pred (setp.ne.b32 (and.b32 a 4) 0) \
     (setp.{eq,ne}.b32 (and.b32 a {1,8,bit}) 0))",
    "LOGIC.pred {p,(not.pred p)} {q,(not.pred q),(LOGIC.pred p q)}",
    "setp.REL.LOGIC.?# a {b,x} p",
    "setp.{eq,neu,lt,ltu,ge,geu,gt,le}.f32 (cvt.rn.f32.?# a) {unit,_}",
    "setp.{eq,ne,neu,lt,ltu,ge,geu,nan}.{f32,ftz.f32,f64,f16} a {a,b,unit}",
];

pub(super) const FLOATS: &[&str] = &[
    "{neg,abs}.% a",
    "{neg,abs}.% a",
    "{neg,abs}.ftz.% a",
    "neg.% (abs.% a)",
    "{add,sub,mul}.{rn,rn,rz,rm}{,.ftz}{,,.sat}.% {a,a,unit} {unit,unit,a}",
    "fma.{rn,rn,rm}{,.ftz}.% {a,(neg.% a)} {b,unit} {unit,c,(neg.% c)}",
    "{neg,abs}.% ({add,sub,mul}.{rn,rn,rm,rp}.% a b)",
    "{add,sub,mul}.rn.% ({add,mul}.rn{,.ftz}.% a unit) {b,unit}",
    "min.% (max.% a unit) unit",
    "MINMAX{,.NaN}.% (MINMAX{,.NaN,.ftz}.% a b) {c,a,unit,(abs.% c)}",
    "max.% {(fma.rn.% a b c),(add.rn.% a b)} 0",
    "selp.% {a b,b a,a unit,(neg.% a) a} (setp.{lt,ltu,gt,geu,le,eq}.% a {b,unit})",
    "selp.% unit unit p",
    "cvt{.sat,.ftz,.rni,.rzi,.rmi,.rpi}.%.% a",
    "cvt.{rn,rn,rz,rm}.%.{u,s}{32,32,16,64,8} a",
    "cvt.rn.%.{u,s}32 (cvt.{rzi,rni}.{u,s}32.% a)",
    "cvt{.%.f16,.%.bf16,.%.f32,.rn.f16.f32,.rn.bf16.f32,.rn.%.f64,.rz.%.f64} a",
    "cvt.{rn,rz}{,.relu}.{f16x2,bf16x2}.f32 a {a,b,0}",
    "cvt.{rn,rz}.f32.f64 ({add,mul}.rn.f64 (cvt.f64.f32 a) {unit,(cvt.f64.f32 b)})",
    "cvt.rn.f16.f32 ({add.rn,mul.rn,max}.f32 (cvt.f32.f16 a) {unit,(cvt.f32.f16 b)})",
    "cvt.f32.{f16,bf16} ({lo,hi} a)",
    "div.rn.% a {unit,_}",
    "LOGIC.b# a {sign,~sign}",
    "pack {({lo,hi} a),0,b} ({lo,hi} {a,c})",
];
