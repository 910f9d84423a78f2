//! Manifests, as `/MANIFESTINPUT` merges them.

#![no_main]

use downhaul_fuzz::Dialect::Link;
use downhaul_fuzz::Way::Args;
use downhaul_fuzz::{Shape, Target, fuzz};

const WORDS: &str = "<assembly> </assembly> <trustInfo> </trustInfo> <windowsSettings> </windowsSettings> <description> \
    </description> <assemblyIdentity <requestedExecutionLevel /> xmlns='a' xmlns:p='b' p:name='c' xml:lang='en' \
    level='asInvoker' &amp; &#0; <![CDATA[ ]]> <!-- --> <!DOCTYPE";

fuzz!(Target {
    shape: Shape::Text(WORDS),
    machines: &["windows-x86_64"],
    ways: &[
        Args(Link, "/dll /noentry $M/provider.o /manifestinput:input /manifestinput:input /out:out"),
        Args(Link, "/entry:outside $M/provider.o /manifest /manifestinput:input /manifestdependency:name='a' /out:out"),
    ],
});
