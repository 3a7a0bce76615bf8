; Writes a word of a RAM in the enabled lanes, which it finds two groups at a time. Addresses, data
; and masks are fields, as transposes.py lays them out. `%common` is a plane with a word for each
; group, which is or-ed into the data. `%masks` may be null.
define void @$name(ptr %table, i64 %pitch, ptr %enable, ptr %addresses, ptr %fields, ptr %common,
                   ptr %masks) $attributes {
entry:
  %is.whole = icmp eq ptr %masks, null
  br label %groups
groups:
  %first = phi i64 [0, %entry], [%first.next, %groups.end]
  %at.enabled = getelementptr i32, ptr %enable, i64 %first
  %enabled = load i64, ptr %at.enabled
  %any = icmp ne i64 %enabled, 0
  br i1 %any, label %lane, label %groups.end
lane:
  %left = phi i64 [%enabled, %groups], [%left.next, %store]
  %number = call i64 @llvm.cttz.i64(i64 %left, i1 1)
  %second = lshr i64 %number, 5
  %g = add i64 %first, %second
  %j = and i64 %number, 31
  %address.vector = urem i64 %j, $address
  %address.field = udiv i64 %j, $address
  %address.element = getelementptr [$groups x i32], ptr %addresses, i64 %address.vector, i64 %g
  %at.address = getelementptr i$address, ptr %address.element, i64 %address.field
  %address = load i$address, ptr %at.address
  %vector = urem i64 %j, $data
  %field = udiv i64 %j, $data
  %element = getelementptr [$groups x i32], ptr %fields, i64 %vector, i64 %g
  %at.own = getelementptr i$data, ptr %element, i64 %field
  %own = load i$data, ptr %at.own
  %at.common = getelementptr i32, ptr %common, i64 %g
  %shared = load i$data, ptr %at.common
  %data = or i$data %own, %shared
  %offset = mul i64 %g, %pitch
  %at.group = getelementptr i32, ptr %table, i64 %offset
  %row = zext i$address %address to i64
  %at = getelementptr [32 x i32], ptr %at.group, i64 %row, i64 %j
  br i1 %is.whole, label %store, label %merge
merge:
  %mask.element = getelementptr [$groups x i32], ptr %masks, i64 %vector, i64 %g
  %at.mask = getelementptr i$data, ptr %mask.element, i64 %field
  %mask = load i$data, ptr %at.mask
  %old = load i$data, ptr %at
  %different = xor i$data %old, %data
  %changed = and i$data %different, %mask
  %merged = xor i$data %old, %changed
  br label %store
store:
  %new = phi i$data [%data, %lane], [%merged, %merge]
  store i$data %new, ptr %at
  %less = sub i64 %left, 1
  %left.next = and i64 %left, %less
  %lanes.left = icmp ne i64 %left.next, 0
  br i1 %lanes.left, label %lane, label %groups.end
groups.end:
  %first.next = add i64 %first, 2
  %groups.left = icmp ult i64 %first.next, $groups
  br i1 %groups.left, label %groups, label %done
done:
  ret void
}
