MSF: { SuperBlock: { BlockSize: 512, FreeBlockMap: 2, NumBlocks: 0, NumDirectoryBytes: 0, Unknown1: 0, BlockMapAddr: 3 } }
PdbStream: { Age: 1, Guid: '{11111111-1111-1111-1111-111111111111}', Signature: 1, Features: [ VC140 ], Version: VC70 }
TpiStream:
  Version: VC80
  Records:
    - { Kind: LF_ARGLIST, ArgList: { ArgIndices: [ 116 ] } }
    - { Kind: LF_PROCEDURE, Procedure: { ReturnType: 3, CallConv: NearC, Options: [ None ], ParameterCount: 1, ArgumentList: 4096 } }
IpiStream:
  Version: VC80
  Records: [ { Kind: LF_FUNC_ID, FuncId: { ParentScope: 0, FunctionType: 4097, Name: f } } ]
