//! Structs, classes and unions.

use gimli::constants as dw;
use gimli::{AttributeValue, Operation};

use super::fault::Reading;
use super::types::Reader;
use super::units::{At, Dialect, Die};
use crate::model::c_types::{CType, Class, Member, Quirks, Record, Ty, Virtual};

impl<'a> Reader<'_, 'a> {
    /// Adds a record with no members yet. `fill` reads them later, since they may refer back to the record.
    pub(super) fn record(&mut self, die: &Die<'_, 'a>) -> Reading<Ty> {
        let label = self.label(die);
        let size = if die.flag(dw::DW_AT_declaration) { None } else { die.number(dw::DW_AT_byte_size) };
        let is_option = &*label.scope == "core::option::" && size == Some(self.types.model.pointer);
        if is_option && let Some(pointer) = self.nullable(die)? {
            return Ok(pointer);
        }
        let (is_union, align) = (die.entry.tag == dw::DW_TAG_union_type, die.number(dw::DW_AT_alignment));
        let (members, virtuals, defined_as) = Default::default();
        let record = Record { label, is_union, size, align, members, virtuals, quirks: Quirks::empty(), defined_as };
        let ty = self.add(CType::Record(record.into()));
        self.waiting.push((ty, die.at));
        Ok(ty)
    }

    /// Rust promises that an `Option` of a reference, a box or a function is that pointer, with null for `None`.
    fn nullable(&mut self, option: &Die<'_, 'a>) -> Reading<Option<Ty>> {
        let mut payload = Ty::VOID;
        self.units.each_child(option.at, |variant| match variant.name() {
            b"Some" => self.units.each_child(variant.at, |field| self.type_of(field).map(|ty| payload = ty)),
            _ => Ok(()),
        })?;
        Ok(matches!(self.types[payload], CType::Pointer(_)).then_some(payload))
    }

    pub(super) fn fill(&mut self, ty: Ty, at: At) -> Reading<()> {
        let die = self.units.die(at)?;
        let (mut members, mut quirks, mut defined_as) = (Vec::new(), Quirks::empty(), None);
        let mut virtuals = Vec::new();
        if !die.flag(dw::DW_AT_declaration) {
            quirks = self.contents(&die, &mut members, &mut virtuals)?;
        } else if !die.name().is_empty() {
            let scope = self.index.scopes.get(&at).cloned().unwrap_or_default();
            defined_as = self.index.definition_of(&scope, die.name()).map(|at| self.type_at(at)).transpose()?;
            // C++ compilers describe a class only beside its virtual table or its constructors, which may be elsewhere.
            let may_be_known = match self.index.has_definition(&scope, die.name()) {
                // Definitions that disagree do not matter if all are private.
                true => !self.index.sources.has_choice,
                false => self.units.dialect(at) == Dialect::Cpp,
            };
            quirks.set(Quirks::UNDESCRIBED, defined_as.is_none() && may_be_known);
        }
        if self.units.dialect(at) == Dialect::Rust {
            quirks |= self.rust_quirks(&die, &mut members);
        }
        if let CType::Record(record) = &mut self.types[ty] {
            (record.members, record.virtuals, record.quirks, record.defined_as) =
                (members, virtuals, quirks, defined_as);
        }
        Ok(())
    }

    fn contents(
        &mut self,
        record: &Die<'_, 'a>,
        members: &mut Vec<Member>,
        virtuals: &mut Vec<Virtual>,
    ) -> Reading<Quirks> {
        let (parent, passing) = (record.at, record.value(dw::DW_AT_calling_convention));
        let is = |convention| passing == Some(AttributeValue::CallingConvention(convention));
        // On Windows any constructor changes how a class is returned.
        let is_plain = is(dw::DW_CC_pass_by_value) && !self.types.model.is_windows;
        let mut quirks = if is(dw::DW_CC_pass_by_reference) { Quirks::NOT_PASSED_AS_C } else { Quirks::empty() };
        let class_name = record.name().split(|&byte| byte == b'<').next().unwrap_or_default();
        self.units.each_child(parent, |child| {
            if is_virtual(child) {
                quirks |= Quirks::NOT_PASSED_AS_C;
            }
            match child.entry.tag {
                dw::DW_TAG_member if child.flag(dw::DW_AT_declaration) => {}
                dw::DW_TAG_member | dw::DW_TAG_inheritance => {
                    let (member, is_placed) = self.member(child)?;
                    // GCC calls the members of Arm's `va_list` artificial, though C has them.
                    let is_added = child.entry.tag == dw::DW_TAG_inheritance
                        || child.flag(dw::DW_AT_artificial) && class_name != b"__va_list";
                    if is_added || !is_placed || child.is_named_elsewhere() {
                        quirks |= Quirks::FOREIGN;
                    }
                    // An unnamed bit-field is padding, which most compilers do not describe.
                    members.extend((!member.name.is_empty() || member.width.is_none()).then_some(member));
                }
                dw::DW_TAG_variant_part => {
                    quirks |= Quirks::FOREIGN;
                    self.variants(child, members)?;
                }
                dw::DW_TAG_subprogram if !child.flag(dw::DW_AT_artificial) => {
                    virtuals.extend(self.virtual_function(child)?);
                    let name = child.name();
                    if !is(dw::DW_CC_pass_by_value) && self.is_own_copy_or_destructor(record, class_name, child)? {
                        quirks |= Quirks::NOT_TRIVIAL;
                    }
                    let is_special = name == class_name || name.starts_with(b"~") || name == b"operator=";
                    if is_special && !is_plain && self.units.dialect(parent) == Dialect::Cpp {
                        quirks |= Quirks::NOT_PASSED_AS_C;
                    }
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(quirks)
    }

    /// Whether a member function is a destructor, or a copy or move constructor, and not the compiler's default one.
    fn is_own_copy_or_destructor(
        &self,
        class: &Die<'_, 'a>,
        class_name: &[u8],
        function: &Die<'_, 'a>,
    ) -> Reading<bool> {
        if function.number(dw::DW_AT_defaulted) == Some(dw::DW_DEFAULTED_in_class.0.into()) {
            return Ok(false);
        } else if function.name() != class_name {
            return Ok(function.name().starts_with(b"~"));
        }
        let mut parameters = Vec::new();
        self.units.each_child(function.at, |child| {
            let is_stated = child.entry.tag == dw::DW_TAG_formal_parameter && !child.flag(dw::DW_AT_artificial);
            parameters.extend(is_stated.then_some(child.at));
            Ok(())
        })?;
        let [mut at] = parameters[..] else { return Ok(false) };
        // The longest way is from the parameter through a reference, `const` and `volatile` to the class.
        for _ in 0..5 {
            let die = self.units.die(at)?;
            match die.value(dw::DW_AT_type).and_then(|ty| self.units.target(at, ty)) {
                Some(next) if die.entry.tag != dw::DW_TAG_pointer_type => at = next,
                _ => return Ok(die.name() == class.name()),
            }
        }
        Ok(false)
    }

    fn virtual_function(&mut self, die: &Die<'_, 'a>) -> Reading<Option<Virtual>> {
        if !is_virtual(die) {
            return Ok(None);
        }
        // The compilers give a destructor different hidden parameters, and clang gives it a slot that it does not have.
        if die.name().starts_with(b"~") {
            return Ok(Some(Virtual { name: "destructor".into(), slot: None, is_pure: None, ty: Ty::VOID }));
        }
        let location = die.entry.attr(dw::DW_AT_vtable_elem_location).and_then(|attribute| attribute.exprloc_value());
        let slot = match location.and_then(|expression| expression.operations(die.unit.encoding()).next().ok()?) {
            Some(Operation::UnsignedConstant { value }) => Some(value),
            _ => None,
        };
        let function = self.function_type(die)?;
        // GCC calls a pure function merely virtual.
        let pure = Some(AttributeValue::Virtuality(dw::DW_VIRTUALITY_pure_virtual));
        let is_pure = (!self.index.is_from_gcc[die.at.unit]).then(|| die.value(dw::DW_AT_virtuality) == pure);
        Ok(Some(Virtual {
            name: self.intern(die.name()),
            slot,
            is_pure,
            ty: self.add(CType::Function(function.into())),
        }))
    }

    /// Lists what each variant holds, so that a change to one is seen.
    fn variants(&mut self, part: &Die<'_, 'a>, members: &mut Vec<Member>) -> Reading<()> {
        self.units.each_child(part.at, |variant| {
            self.units.each_child(variant.at, |field| self.member(field).map(|(member, _)| members.push(member)))
        })
    }

    /// A member, and whether its offset is a constant.
    fn member(&mut self, die: &Die<'_, 'a>) -> Reading<(Member, bool)> {
        let (ty, width) = (self.type_of(die)?, die.number(dw::DW_AT_bit_size));
        let byte = match die.value(dw::DW_AT_data_member_location) {
            None => Some(0),
            Some(AttributeValue::Exprloc(expression)) => match expression.operations(die.unit.encoding()).next() {
                Ok(Some(Operation::PlusConstant { value })) => Some(value),
                _ => None,
            },
            Some(constant) => constant.udata_value(),
        };
        let start = byte.and_then(|byte| byte.checked_mul(8));
        let offset = match die.value(dw::DW_AT_bit_offset) {
            // Before DWARF 4, a bit-field's offset counts down from the top of its storage unit, and may be negative.
            Some(from_top) => (|| {
                let from_top = from_top.udata_value().or(from_top.sdata_value().map(|bits| bits as u64))?;
                let top = start?.checked_add(die.number(dw::DW_AT_byte_size)?.checked_mul(8)?)?;
                top.wrapping_sub(from_top).checked_sub(width?)
            })(),
            None => die.number(dw::DW_AT_data_bit_offset).or(start),
        };
        let (name, ty) = match die.name() {
            // Each compiler has its own name and type for the vtable pointer, so normalise both.
            name if name.starts_with(b"_vptr") && die.flag(dw::DW_AT_artificial) => {
                ("_vptr".into(), self.add(CType::Pointer(Ty::VOID)))
            }
            _ if is_virtual(die) => ("<virtual base>".into(), ty),
            name => (self.intern(name), ty),
        };
        let align = die.number(dw::DW_AT_alignment);
        Ok((Member { name, ty, offset: offset.unwrap_or(0), width, align }, offset.is_some()))
    }

    /// Infers a Rust record's quirks from its name and layout, since DWARF does not state its `repr`.
    fn rust_quirks(&self, record: &Die<'_, 'a>, members: &mut Vec<Member>) -> Quirks {
        members.retain(|member| match &self.types[member.ty] {
            CType::Record(marker) => marker.size != Some(0),
            _ => member.ty != Ty::VOID,
        });
        let mut quirks = Quirks::empty();
        // Slices, trait objects and tuples have no fixed layout.
        quirks.set(Quirks::FOREIGN, matches!(record.name(), [b'&' | b'*' | b'(', ..]));
        let align = record.number(dw::DW_AT_alignment);
        quirks.set(Quirks::PACKED, align.is_some() && members.iter().any(|member| member.align > align));
        // The record may be `repr(transparent)`. On Windows that is passed as a float, but a C struct of one float is
        // not.
        if let [only] = &members[..] {
            let is_float = matches!(self.types[only.ty], CType::Scalar(scalar) if scalar.class == Class::Float);
            quirks.set(Quirks::NOT_PASSED_AS_C, is_float && self.types.model.is_windows);
        }
        members.iter_mut().for_each(|member| member.align = None);
        quirks
    }
}

fn is_virtual(die: &Die) -> bool {
    matches!(die.value(dw::DW_AT_virtuality), Some(AttributeValue::Virtuality(kind)) if kind != dw::DW_VIRTUALITY_none)
}
