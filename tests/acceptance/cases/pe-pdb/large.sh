# A PDB holds past 16 MiB and 65,536 types, with lists that continue in further records, and names that are alike, long or not ASCII.
source "$ACCEPTANCE/support/pdb.bash"
python - <<'END'
for unit in range(2):
    with open(f"unit{unit}.c", "w", encoding="utf-8") as out:
        print("enum many {", *(f"value_{n}," for n in range(9000)), f"}} many{unit} = value_8999;", file=out)
        for n in range(unit * 11500, (unit + 1) * 11500):
            print(f"struct s{n} {{ int {'x' * 900}{n}; }} v{n};", file=out)
        print(*(f"int {name}{unit} = {n};" for n, name in enumerate(["abc", "ABC", "aBc", "éa", "Éa", "Zzz", "aé"])), file=out)
        print(f"int {'long' * 20000}{unit}(void) {{ return 0; }}", file=out)
END
cv_cc unit?.c
debug_dll unit?.obj
(($(wc -c <lib.pdb) > 16 << 20))
llvm-pdbutil dump --type-stats lib.pdb >counts.txt
has counts.txt 'LF_STRUCTURE: +46000 ' 'LF_ENUM: +1 '
llvm-pdbutil pretty --native --enums lib.pdb >enums.txt
has enums.txt 'value_0 = 0' 'value_8999 = 8999'
debugger lib.dll 'target variable ABC0 aBc1'
has lldb.txt 'ABC0 = 1' 'aBc1 = 2'
same "$(pdb_address lib.dll --globals Éa1)" "$(pdb_address lib.dll --publics Éa1)"
