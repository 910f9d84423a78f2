//! `printf`, `scanf` and their kin, which the UCRT has only as inline functions.
//!
//! Each calls a common function with: options, where to write or read, the format, a locale and a `va_list`.

use super::routines::Routines;
use super::routines::Value::{self, Number, Passed, Rest};
use crate::lowering::runtime::code::Code;

/// The options that Microsoft's runtime starts with: `%s` is wide in a wide format, and printing rounds correctly.
const PRINT: i32 = 0x04 | 0x20;
const SCAN: i32 = 0x02;
/// What does not fit is cut off with no null, and the result is -1.
const LEGACY: i32 = PRINT | 0x01;
/// What does not fit is cut off and still counted, as C asks of `snprintf`.
const COUNTED: i32 = PRINT | 0x02;
/// Each buffer is followed by its size.
const SECURE: i32 = SCAN | 0x01;

/// Where a function writes or reads.
#[derive(Clone, Copy)]
enum Place {
    /// `stdin` or `stdout`, by its number.
    Standard(i32),
    /// A stream, or a buffer and its sizes.
    Given(&'static [Value]),
}

const INPUT: Place = Place::Standard(0);
const OUTPUT: Place = Place::Standard(1);
const STREAM: Place = Place::Given(&[Passed(0)]);
const STRING: Place = Place::Given(&[Passed(0), Number(-1)]);
const BUFFER: Place = Place::Given(&[Passed(0), Passed(1)]);
const LIMITED: Place = Place::Given(&[Passed(0), Passed(1), Passed(2)]);
const NOWHERE: Place = Place::Given(&[Number(0), Number(0)]);

/// Each has a twin that takes a `va_list`, with a `v` before the first letter of its name.
const FUNCTIONS: [(&str, &str, i32, Place); 31] = [
    ("printf", "__stdio_common_vfprintf", PRINT, OUTPUT),
    ("fprintf", "__stdio_common_vfprintf", PRINT, STREAM),
    ("sprintf", "__stdio_common_vsprintf", LEGACY, STRING),
    ("snprintf", "__stdio_common_vsprintf", COUNTED, BUFFER),
    ("_snprintf", "__stdio_common_vsprintf", LEGACY, BUFFER),
    ("_scprintf", "__stdio_common_vsprintf", COUNTED, NOWHERE),
    ("wprintf", "__stdio_common_vfwprintf", PRINT, OUTPUT),
    ("fwprintf", "__stdio_common_vfwprintf", PRINT, STREAM),
    ("swprintf", "__stdio_common_vswprintf", PRINT, BUFFER),
    ("_snwprintf", "__stdio_common_vswprintf", LEGACY, BUFFER),
    ("_scwprintf", "__stdio_common_vswprintf", COUNTED, NOWHERE),
    ("printf_s", "__stdio_common_vfprintf_s", PRINT, OUTPUT),
    ("fprintf_s", "__stdio_common_vfprintf_s", PRINT, STREAM),
    ("sprintf_s", "__stdio_common_vsprintf_s", PRINT, BUFFER),
    ("_snprintf_s", "__stdio_common_vsnprintf_s", PRINT, LIMITED),
    ("wprintf_s", "__stdio_common_vfwprintf_s", PRINT, OUTPUT),
    ("fwprintf_s", "__stdio_common_vfwprintf_s", PRINT, STREAM),
    ("swprintf_s", "__stdio_common_vswprintf_s", PRINT, BUFFER),
    ("_snwprintf_s", "__stdio_common_vsnwprintf_s", PRINT, LIMITED),
    ("scanf", "__stdio_common_vfscanf", SCAN, INPUT),
    ("fscanf", "__stdio_common_vfscanf", SCAN, STREAM),
    ("sscanf", "__stdio_common_vsscanf", SCAN, STRING),
    ("wscanf", "__stdio_common_vfwscanf", SCAN, INPUT),
    ("fwscanf", "__stdio_common_vfwscanf", SCAN, STREAM),
    ("swscanf", "__stdio_common_vswscanf", SCAN, STRING),
    ("scanf_s", "__stdio_common_vfscanf", SECURE, INPUT),
    ("fscanf_s", "__stdio_common_vfscanf", SECURE, STREAM),
    ("sscanf_s", "__stdio_common_vsscanf", SECURE, STRING),
    ("wscanf_s", "__stdio_common_vfwscanf", SECURE, INPUT),
    ("fwscanf_s", "__stdio_common_vfwscanf", SECURE, STREAM),
    ("swscanf_s", "__stdio_common_vswscanf", SECURE, STRING),
];

/// The code of the function with this name, if it is one of them.
pub fn function(routines: &Routines, name: &str) -> Option<Code> {
    let takes_list = name.trim_start_matches('_').starts_with('v');
    let plain = if takes_list { name.replacen('v', "", 1) } else { name.into() };
    let &(_, common, options, place) = FUNCTIONS.iter().find(|row| row.0 == plain)?;
    let mut code = Code::of(routines.enter_stdio);
    let place = match place {
        Place::Standard(number) => {
            (routines.pass)(&mut code, 0, Number(number));
            (routines.call)(&mut code, "__acrt_iob_func");
            &[Value::Result]
        }
        Place::Given(values) => values,
    };
    let format = place.iter().filter(|value| matches!(value, Passed(_))).count() as u32;
    let list = if takes_list { Passed(format + 1) } else { Rest(format + 1) };
    let arguments = [&[Number(options)], place, &[Passed(format), Number(0), list]].concat();
    for (position, &value) in arguments.iter().enumerate().rev() {
        (routines.pass)(&mut code, position as u32, value);
    }
    (routines.call)(&mut code, common);
    Some(code.then(routines.leave_stdio))
}
