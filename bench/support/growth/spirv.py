"""SPIR-V's rows."""
import subprocess

from .formats import NEXT, THIS, copies
from .rows import Commands, each, row

START = "OpCapability Addresses\nOpCapability Linkage\nOpCapability Kernel\nOpMemoryModel Physical64 OpenCL\n"
TYPES = "%void = OpTypeVoid\n%action = OpTypeFunction %void\n%int = OpTypeInt 32 0\n"


def function(name: str, body: str = "") -> str:
    return f"%{name} = OpFunction %void None %action\n%{name}_start = OpLabel\n{body}OpReturn\nOpFunctionEnd\n"


def assemble(source: str) -> str:
    subprocess.run(["spirv-as", "--target-env", "spv1.4", "-o", "in.spv", "-"], input=START + source, text=True, check=True)
    return "in.spv"


def link(paths: str, kind: str = "module") -> Commands:
    return [f"link {paths} -t opencl-spirv -k {kind} -o out --map out.map"]


@row(1000)
def modules(n: int) -> Commands:
    """Each imports the next one's function."""
    names = f'OpDecorate %f LinkageAttributes "f{THIS}" Export\nOpDecorate %g LinkageAttributes "f{NEXT}" Import\n'
    imported = "%g = OpFunction %void None %action\nOpFunctionEnd\n"
    return link(copies(n, assemble(names + TYPES + imported + function("f", "%call = OpFunctionCall %void %g\n"))), "object")


@row(2000)
def entry_points(n: int) -> Commands:
    """They all reach one chain of calls."""
    chain = "".join(function(f"f{i}", f"%c{i} = OpFunctionCall %void %f{i + 1}\n" if i + 1 < n else "") for i in range(n))
    kernels = each(n, function("k{i}", "%d{i} = OpFunctionCall %void %f0\n"))
    return link(assemble(each(n, 'OpEntryPoint Kernel %k{i} "k{i}"\n') + TYPES + chain + kernels))


@row(3000)
def types(n: int) -> Commands:
    declarations = "".join(f"%n{i} = OpConstant %int {i + 1}\n%t{i} = OpTypeArray %int %n{i}\n" for i in range(n))
    return link(assemble(each(n, 'OpName %t{i} "t{i}"\n') + TYPES + declarations), "object")
