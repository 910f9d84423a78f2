# Each /MANIFESTINPUT is merged with the manifest that the linker makes, with or without /MANIFEST. A contradiction is refused.
source "$ACCEPTANCE/support/pe.bash"
cat >app.manifest <<'E'
<?xml version="1.0" encoding="UTF-8"?>
<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0">
<application xmlns="urn:schemas-microsoft-com:asm.v3"><windowsSettings>
<dpiAware xmlns="http://schemas.microsoft.com/SMI/2005/WindowsSettings">true</dpiAware>
</windowsSettings></application>
</assembly>
E
cat >main.c <<'E'
#pragma comment(linker, "\"/manifestdependency:type='win32' name='Example.Widgets' version='6.0.0.0'\"")
int main(void) { return 0; }
E
msvc_runtime
msvc_cc main.c
sed 's/dpiAware/longPathAware/g; s/2005/2016/; s/UTF-8/UTF-16/' app.manifest | iconv -t UTF-16 >paths.manifest
cat >check.py <<'END'
import sys, lief, xml.dom.minidom
text = open(sys.argv[1]).read() if sys.argv[1].endswith('manifest') else lief.PE.parse(sys.argv[1]).resources_manager.manifest
find = xml.dom.minidom.parseString(text).getElementsByTagName
(settings,), (level,), (identity,) = find('windowsSettings'), find('requestedExecutionLevel'), find('assemblyIdentity')
assert [(it.tagName, it.namespaceURI[33:37], it.firstChild.data) for it in settings.getElementsByTagName('*')] == [
    ('dpiAware', '2005', 'true'), ('longPathAware', '2016', 'true')]
assert (level.getAttribute('level'), identity.getAttribute('name')) == ('asInvoker', 'Example.Widgets')
END
link() { "$LD_MSVC" main.obj crt.lib /manifestinput:app.manifest /manifestinput:paths.manifest "$@"; }
link /manifest:embed /out:embedded.exe
link /out:unasked.exe
link /manifest /out:beside.exe
for file in embedded.exe unasked.exe beside.exe.manifest; do python check.py $file; done

sed 's/true/false/' app.manifest >other.manifest
refuses link /manifestinput:other.manifest
has err.txt 'other\.manifest' dpiAware
: >empty.manifest
refuses link /manifestinput:empty.manifest
has err.txt 'empty\.manifest'
