# In C and in Rust, the example has DIT on in each thread where the processor has it, and refuses only on request.
type aarch64-linux-gnu-gcc qemu-aarch64
for language in c rust; do
  PATH=$CACHE/rust-arm/bin:$PATH exits 0 "$ACCEPTANCE/../../examples/constant-time/run" $language .
  same "$(<out.txt)" 'on max:
barley is wrong, with DIT on
sesame is right, with DIT on
on cortex-a53:
barley is wrong, with DIT off
sesame is right, with DIT off
on max, with --require-timing-mode:
barley is wrong, with DIT on
sesame is right, with DIT on
on cortex-a53, with --require-timing-mode:
this processor has no data-independent timing
exit status 70'
  has secret.map 'marked as constant-time' 'secret\.o$' '^none$'
done
