// Classes, categories, selectors and string objects.
__attribute__((objc_root_class))
@interface Tally {
  int count;
}
- (int)count;
@end

@implementation Tally
- (int)count { return count; }
@end

@implementation Tally (Twice)
- (int)twice { return [self count] * 2; }
@end

id name(void) { return @"name"; }
__asm__(".linker_option \"-lseed\"\n.data_region jt32\n.long 0\n.end_data_region\n.alt_entry _later\n_later: ret");
