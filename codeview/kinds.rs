//! The numbers of CodeView's subsections and records.

/// `CV_SIGNATURE_C13`, which starts `.debug$S`, `.debug$T` and a module's stream.
pub const SIGNATURE: u32 = 4;

/// The index of the first type record. Lower indexes stand for the built-in types.
pub const FIRST_INDEX: u32 = 0x1000;
pub const T_NOTYPE: u32 = 0;
/// A type that the linker could not carry over.
pub const T_NOTTRANS: u32 = 7;

// The subsections of `.debug$S`.
pub const DEBUG_S_SYMBOLS: u32 = 0xf1;
pub const DEBUG_S_LINES: u32 = 0xf2;
pub const DEBUG_S_STRINGTABLE: u32 = 0xf3;
pub const DEBUG_S_FILECHKSMS: u32 = 0xf4;
pub const DEBUG_S_INLINEELINES: u32 = 0xf6;

// Types.
pub const LF_VTSHAPE: u16 = 0x000a;
pub const LF_LABEL: u16 = 0x000e;
pub const LF_MODIFIER: u16 = 0x1001;
pub const LF_POINTER: u16 = 0x1002;
pub const LF_PROCEDURE: u16 = 0x1008;
pub const LF_MFUNCTION: u16 = 0x1009;
pub const LF_BARRAY: u16 = 0x100b;
pub const LF_VFTPATH: u16 = 0x100d;
pub const LF_ARGLIST: u16 = 0x1201;
pub const LF_FIELDLIST: u16 = 0x1203;
pub const LF_DERIVED: u16 = 0x1204;
pub const LF_BITFIELD: u16 = 0x1205;
pub const LF_METHODLIST: u16 = 0x1206;
pub const LF_ARRAY: u16 = 0x1503;
pub const LF_CLASS: u16 = 0x1504;
pub const LF_STRUCTURE: u16 = 0x1505;
pub const LF_UNION: u16 = 0x1506;
pub const LF_ENUM: u16 = 0x1507;
pub const LF_ALIAS: u16 = 0x150a;
pub const LF_DEFARG: u16 = 0x150b;
pub const LF_STRIDED_ARRAY: u16 = 0x1516;
pub const LF_MODIFIER_EX: u16 = 0x1518;
pub const LF_INTERFACE: u16 = 0x1519;
pub const LF_VECTOR: u16 = 0x151b;
pub const LF_MATRIX: u16 = 0x151c;
pub const LF_VFTABLE: u16 = 0x151d;
pub const LF_CLASS2: u16 = 0x1608;
pub const LF_STRUCTURE2: u16 = 0x1609;
pub const LF_UNION2: u16 = 0x160a;
pub const LF_INTERFACE2: u16 = 0x160b;

// Where an object's types are, if not in it.
pub const LF_ENDPRECOMP: u16 = 0x0014;
pub const LF_PRECOMP: u16 = 0x1509;
pub const LF_TYPESERVER2: u16 = 0x1515;

// The members of a field list.
pub const LF_BCLASS: u16 = 0x1400;
pub const LF_VBCLASS: u16 = 0x1401;
pub const LF_IVBCLASS: u16 = 0x1402;
pub const LF_INDEX: u16 = 0x1404;
pub const LF_VFUNCTAB: u16 = 0x1409;
pub const LF_FRIENDCLS: u16 = 0x140a;
pub const LF_VFUNCOFF: u16 = 0x140c;
pub const LF_ENUMERATE: u16 = 0x1502;
pub const LF_FRIENDFCN: u16 = 0x150c;
pub const LF_MEMBER: u16 = 0x150d;
pub const LF_STMEMBER: u16 = 0x150e;
pub const LF_METHOD: u16 = 0x150f;
pub const LF_NESTTYPE: u16 = 0x1510;
pub const LF_ONEMETHOD: u16 = 0x1511;
pub const LF_NESTTYPEEX: u16 = 0x1512;
pub const LF_MEMBERMODIFY: u16 = 0x1513;
pub const LF_BINTERFACE: u16 = 0x151a;

// Ids. An object mixes them with its types, and a PDB has a stream for them.
pub const LF_FUNC_ID: u16 = 0x1601;
pub const LF_MFUNC_ID: u16 = 0x1602;
pub const LF_BUILDINFO: u16 = 0x1603;
pub const LF_SUBSTR_LIST: u16 = 0x1604;
pub const LF_STRING_ID: u16 = 0x1605;
pub const LF_UDT_SRC_LINE: u16 = 0x1606;

// Numbers that do not fit in 15 bits.
pub const LF_CHAR: u16 = 0x8000;
pub const LF_SHORT: u16 = 0x8001;
pub const LF_USHORT: u16 = 0x8002;
pub const LF_LONG: u16 = 0x8003;
pub const LF_ULONG: u16 = 0x8004;
pub const LF_REAL32: u16 = 0x8005;
pub const LF_REAL64: u16 = 0x8006;
pub const LF_REAL80: u16 = 0x8007;
pub const LF_REAL128: u16 = 0x8008;
pub const LF_QUADWORD: u16 = 0x8009;
pub const LF_UQUADWORD: u16 = 0x800a;
pub const LF_REAL48: u16 = 0x800b;
pub const LF_COMPLEX32: u16 = 0x800c;
pub const LF_COMPLEX64: u16 = 0x800d;
pub const LF_COMPLEX80: u16 = 0x800e;
pub const LF_COMPLEX128: u16 = 0x800f;
pub const LF_VARSTRING: u16 = 0x8010;
pub const LF_OCTWORD: u16 = 0x8017;
pub const LF_UOCTWORD: u16 = 0x8018;
pub const LF_DECIMAL: u16 = 0x8019;
pub const LF_DATE: u16 = 0x801a;
pub const LF_UTF8STRING: u16 = 0x801b;
pub const LF_REAL16: u16 = 0x801c;

// Symbols that open and close scopes.
pub const S_END: u16 = 0x0006;
pub const S_THUNK32: u16 = 0x1102;
pub const S_BLOCK32: u16 = 0x1103;
pub const S_WITH32: u16 = 0x1104;
pub const S_LPROC32: u16 = 0x110f;
pub const S_GPROC32: u16 = 0x1110;
pub const S_GMANPROC: u16 = 0x112a;
pub const S_LMANPROC: u16 = 0x112b;
pub const S_SEPCODE: u16 = 0x1132;
pub const S_LPROC32_ID: u16 = 0x1146;
pub const S_GPROC32_ID: u16 = 0x1147;
pub const S_INLINESITE: u16 = 0x114d;
pub const S_INLINESITE_END: u16 = 0x114e;
pub const S_PROC_ID_END: u16 = 0x114f;
pub const S_LPROC32_DPC: u16 = 0x1155;
pub const S_LPROC32_DPC_ID: u16 = 0x1156;
pub const S_INLINESITE2: u16 = 0x115d;
pub const S_GPROC32EX: u16 = 0x1172;
pub const S_LPROC32EX_ID: u16 = 0x1175;

// Variables, and where their values are.
pub const S_REGISTER: u16 = 0x1106;
pub const S_CONSTANT: u16 = 0x1107;
pub const S_MANYREG: u16 = 0x110a;
pub const S_BPREL32: u16 = 0x110b;
pub const S_LDATA32: u16 = 0x110c;
pub const S_GDATA32: u16 = 0x110d;
pub const S_REGREL32: u16 = 0x1111;
pub const S_LTHREAD32: u16 = 0x1112;
pub const S_GTHREAD32: u16 = 0x1113;
pub const S_MANYREG2: u16 = 0x1117;
pub const S_LOCAL: u16 = 0x113e;
pub const S_DEFRANGE: u16 = 0x113f;
pub const S_DEFRANGE_SUBFIELD: u16 = 0x1140;
pub const S_DEFRANGE_REGISTER: u16 = 0x1141;
pub const S_DEFRANGE_FRAMEPOINTER_REL: u16 = 0x1142;
pub const S_DEFRANGE_SUBFIELD_REGISTER: u16 = 0x1143;
pub const S_DEFRANGE_FRAMEPOINTER_REL_FULL_SCOPE: u16 = 0x1144;
pub const S_DEFRANGE_REGISTER_REL: u16 = 0x1145;
pub const S_FILESTATIC: u16 = 0x1153;
pub const S_BPREL32_INDIR: u16 = 0x1170;
pub const S_REGREL32_INDIR: u16 = 0x1171;
pub const S_DEFRANGE_REGISTER_REL_INDIR: u16 = 0x1177;
pub const S_BPREL32_ENCTMP: u16 = 0x1178;
pub const S_REGREL32_INDIR_ENCTMP: u16 = 0x117b;

// Other symbols.
pub const S_COMPILE: u16 = 0x0001;
pub const S_ENDARG: u16 = 0x000a;
pub const S_RETURN: u16 = 0x000d;
pub const S_VFTABLE32: u16 = 0x100c;
pub const S_FRAMEPROC: u16 = 0x1012;
pub const S_ANNOTATION: u16 = 0x1019;
pub const S_OBJNAME: u16 = 0x1101;
pub const S_LABEL32: u16 = 0x1105;
pub const S_UDT: u16 = 0x1108;
pub const S_PUB32: u16 = 0x110e;
pub const S_COMPILE2: u16 = 0x1116;
pub const S_UNAMESPACE: u16 = 0x1124;
pub const S_PROCREF: u16 = 0x1125;
pub const S_LPROCREF: u16 = 0x1127;
pub const S_TRAMPOLINE: u16 = 0x112c;
pub const S_SECTION: u16 = 0x1136;
pub const S_COFFGROUP: u16 = 0x1137;
pub const S_CALLSITEINFO: u16 = 0x1139;
pub const S_FRAMECOOKIE: u16 = 0x113a;
pub const S_COMPILE3: u16 = 0x113c;
pub const S_ENVBLOCK: u16 = 0x113d;
pub const S_BUILDINFO: u16 = 0x114c;
pub const S_ARMSWITCHTABLE: u16 = 0x1159;
pub const S_CALLEES: u16 = 0x115a;
pub const S_CALLERS: u16 = 0x115b;
pub const S_POGODATA: u16 = 0x115c;
pub const S_HEAPALLOCSITE: u16 = 0x115e;
pub const S_FRAMEREG: u16 = 0x1166;
pub const S_INLINEES: u16 = 0x1168;
pub const S_HOTPATCHFUNC: u16 = 0x1169;
pub const S_ALTOBJNAME: u16 = 0x1181;

/// Whether a symbol starts a scope. Its first two fields are then the offsets of the enclosing scope and of its end.
pub fn opens_scope(kind: u16) -> bool {
    is_procedure(kind)
        || matches!(kind, S_THUNK32 | S_BLOCK32 | S_WITH32 | S_SEPCODE | S_INLINESITE | S_INLINESITE2)
        || matches!(kind, S_GMANPROC | S_LMANPROC | S_LPROC32_DPC | S_LPROC32_DPC_ID | S_GPROC32EX..=S_LPROC32EX_ID)
}

pub fn closes_scope(kind: u16) -> bool {
    matches!(kind, S_END | S_PROC_ID_END | S_INLINESITE_END)
}

pub fn is_procedure(kind: u16) -> bool {
    matches!(kind, S_GPROC32 | S_LPROC32 | S_GPROC32_ID | S_LPROC32_ID)
}

/// Whether a symbol says where the variable before it lies, over a range of code.
pub fn is_range(kind: u16) -> bool {
    matches!(kind, S_DEFRANGE..=S_DEFRANGE_REGISTER_REL | S_DEFRANGE_REGISTER_REL_INDIR)
}
