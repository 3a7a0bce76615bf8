; Arithmetic on numbers of `count` words in memory, the lowest first. A word has a value for each lane.

; result = a * b, cut to `count` words.
define internal void @multiply.$lanes(ptr %result, ptr %a, ptr %b, i64 %count) noinline $attributes {
entry:
  %bytes = mul i64 %count, $bytes
  call void @llvm.memset.p0.i64(ptr %result, i8 0, i64 %bytes, i1 false)
  br label %row

row:
  %i = phi i64 [0, %entry], [%i.next, %row.done]
  %a.at = getelementptr $word, ptr %a, i64 %i
  %a.word = load $word, ptr %a.at, align 4
  %a.long = zext $word %a.word to $long
  br label %column

column:
  %k = phi i64 [%i, %row], [%k.next, %column]
  %carry = phi $long [zeroinitializer, %row], [%carry.next, %column]
  %j = sub i64 %k, %i
  %b.at = getelementptr $word, ptr %b, i64 %j
  %b.word = load $word, ptr %b.at, align 4
  %b.long = zext $word %b.word to $long
  %at = getelementptr $word, ptr %result, i64 %k
  %old = load $word, ptr %at, align 4
  %old.long = zext $word %old to $long
  %product = mul $long %a.long, %b.long
  %partial = add $long %product, %old.long
  %sum = add $long %partial, %carry
  %new = trunc $long %sum to $word
  store $word %new, ptr %at, align 4
  %carry.next = lshr $long %sum, $long_32
  %k.next = add i64 %k, 1
  %columns.left = icmp ult i64 %k.next, %count
  br i1 %columns.left, label %column, label %row.done

row.done:
  %i.next = add i64 %i, 1
  %rows.left = icmp ult i64 %i.next, %count
  br i1 %rows.left, label %row, label %done

done:
  ret void
}

; a becomes a / b, and `rest` the remainder, a bit at a time. Where b is 0, both mean nothing.
define internal void @divide.$lanes(ptr %rest, ptr %a, ptr %b, i64 %count) noinline $attributes {
entry:
  %bytes = mul i64 %count, $bytes
  call void @llvm.memset.p0.i64(ptr %rest, i8 0, i64 %bytes, i1 false)
  %steps = mul i64 %count, 32
  %top = sub i64 %count, 1
  %top.at = getelementptr $word, ptr %a, i64 %top
  br label %step

step:
  %n = phi i64 [0, %entry], [%n.next, %step.done]
  %top.word = load $word, ptr %top.at, align 4
  %top.bit = lshr $word %top.word, $word_31
  br label %shift

; The top bit of a moves into the rest, which is compared with b on the way.
shift:
  %i = phi i64 [0, %step], [%i.next, %shift]
  %moved = phi $word [%top.bit, %step], [%moved.next, %shift]
  %less = phi $bit [zeroinitializer, %step], [%less.next, %shift]
  %rest.at = getelementptr $word, ptr %rest, i64 %i
  %rest.word = load $word, ptr %rest.at, align 4
  %doubled = add $word %rest.word, %rest.word
  %shifted = or $word %doubled, %moved
  store $word %shifted, ptr %rest.at, align 4
  %moved.next = lshr $word %rest.word, $word_31
  %b.at = getelementptr $word, ptr %b, i64 %i
  %b.word = load $word, ptr %b.at, align 4
  %below = icmp ult $word %shifted, %b.word
  %equal = icmp eq $word %shifted, %b.word
  %still = and $bit %equal, %less
  %less.next = or $bit %below, %still
  %i.next = add i64 %i, 1
  %shifts.left = icmp ult i64 %i.next, %count
  br i1 %shifts.left, label %shift, label %compared

; The rest is never more than the bits of a that have moved, so nothing has left its top.
compared:
  %fits = icmp eq $bit %less.next, zeroinitializer
  %digit = zext $bit %fits to $word
  br label %subtract

subtract:
  %j = phi i64 [0, %compared], [%j.next, %subtract]
  %borrow = phi $long [zeroinitializer, %compared], [%borrow.next, %subtract]
  %entering = phi $word [%digit, %compared], [%entering.next, %subtract]
  %x.at = getelementptr $word, ptr %rest, i64 %j
  %y.at = getelementptr $word, ptr %b, i64 %j
  %x = load $word, ptr %x.at, align 4
  %y = load $word, ptr %y.at, align 4
  %taken = select $bit %fits, $word %y, $word zeroinitializer
  %x.long = zext $word %x to $long
  %taken.long = zext $word %taken to $long
  %partial = sub $long %x.long, %taken.long
  %difference = add $long %partial, %borrow
  %x.new = trunc $long %difference to $word
  store $word %x.new, ptr %x.at, align 4
  %borrow.next = ashr $long %difference, $long_32
  %a.at = getelementptr $word, ptr %a, i64 %j
  %a.word = load $word, ptr %a.at, align 4
  %a.doubled = add $word %a.word, %a.word
  %a.new = or $word %a.doubled, %entering
  store $word %a.new, ptr %a.at, align 4
  %entering.next = lshr $word %a.word, $word_31
  %j.next = add i64 %j, 1
  %words.left = icmp ult i64 %j.next, %count
  br i1 %words.left, label %subtract, label %step.done

step.done:
  %n.next = add i64 %n, 1
  %steps.left = icmp ult i64 %n.next, %steps
  br i1 %steps.left, label %step, label %done

done:
  ret void
}
