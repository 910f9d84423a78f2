//! The fields of CodeView's records that are made of bits.

/// An `LF_MODIFIER`'s qualifiers (`CV_modifier_t`).
pub mod modifier {
    pub const CONST: u16 = 1;
    pub const VOLATILE: u16 = 2;
}

/// An `LF_POINTER`'s attributes (`lfPointerAttr`).
pub mod pointer {
    pub const VOLATILE: u32 = 0x200;
    pub const CONST: u32 = 0x400;
    pub const RESTRICT: u32 = 0x1000;

    /// What it points to (`CV_ptrmode_e`).
    #[derive(Clone, Copy, PartialEq)]
    pub enum Mode {
        Pointer = 0,
        Reference = 1,
        Field = 2,
        Method = 3,
        RvalueReference = 4,
    }

    /// Those of an unqualified pointer on a 64-bit processor.
    pub fn attributes(mode: Mode, size: u8) -> u32 {
        const CV_PTR_64: u32 = 0x0c;
        CV_PTR_64 | (mode as u32) << 5 | u32::from(size) << 13
    }

    #[inline]
    pub fn mode(attributes: u32) -> Option<Mode> {
        let modes = [Mode::Pointer, Mode::Reference, Mode::Field, Mode::Method, Mode::RvalueReference];
        modes.get((attributes >> 5 & 7) as usize).copied()
    }

    pub fn size(attributes: u32) -> u8 {
        (attributes >> 13 & 63) as u8
    }
}

/// A member's attributes (`CV_fldattr_t`).
pub mod member {
    pub const ACCESS: u16 = 3;
    pub const PRIVATE: u16 = 1;
    pub const PROTECTED: u16 = 2;
    pub const PUBLIC: u16 = 3;

    const METHOD_KIND: u16 = 7 << 2;
    pub const VIRTUAL: u16 = 1 << 2;
    pub const STATIC: u16 = 2 << 2;
    pub const INTRODUCES_SLOT: u16 = 4 << 2;
    const INTRODUCES_PURE_SLOT: u16 = 6 << 2;

    pub const GENERATED: u16 = 0x100;

    /// A method that introduces a virtual function also states its offset in the virtual table.
    #[inline]
    pub fn has_slot(attributes: u16) -> bool {
        matches!(attributes & METHOD_KIND, INTRODUCES_SLOT | INTRODUCES_PURE_SLOT)
    }
}

/// An `S_LOCAL`'s flags (`CV_LVARFLAGS`).
pub mod local {
    pub const IS_PARAMETER: u16 = 1;
    pub const IS_GENERATED: u16 = 4;
    pub const IS_OPTIMIZED_OUT: u16 = 0x100;
}
