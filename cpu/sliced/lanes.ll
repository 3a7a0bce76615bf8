; Moves whole rows, and the words of memories, between the lanes' tables and the planes.
; "Words" are 32 vectors: element g of vector j belongs to the lane at place j of group g.
; The pitch is the distance in a table from one group to the next.

@in_order = private constant [32 x i32] [$in_order]

; Between a row, in which a group's lanes are neighbours, and words. Each round shuffles all lanes
; as one would a pack of cards.
define internal void @row_to_words(ptr %row, i64 %pitch, ptr %words) $attributes {
entry:
  %one = alloca [32 x $word], align 64
  %other = alloca [32 x $word], align 64
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group]
  %offset = mul i64 %g, %pitch
  %at.lanes = getelementptr i32, ptr %row, i64 %offset
  %lanes = load <32 x i32>, ptr %at.lanes, align 4
  %at.copy = getelementptr <32 x i32>, ptr %one, i64 %g
  store <32 x i32> %lanes, ptr %at.copy, align $bytes
  %g.next = add i64 %g, 1
  %groups.left = icmp ult i64 %g.next, $groups
  br i1 %groups.left, label %group, label %round
round:
  %span = phi i64 [2, %group], [%span.next, %round.end]
  %from = phi ptr [%one, %group], [%spare, %round.end]
  %spare = phi ptr [%other, %group], [%from, %round.end]
  %is.last = icmp eq i64 %span, $groups
  %to = select i1 %is.last, ptr %words, ptr %spare
  br label %pair
pair:
  %i = phi i64 [0, %round], [%i.next, %pair]
  %at.a = getelementptr $word, ptr %from, i64 %i
  %at.b = getelementptr $word, ptr %at.a, i64 16
  %a = load $word, ptr %at.a
  %b = load $word, ptr %at.b
  %both = shufflevector $word %a, $word %b, $pair $zipped
  %at.both = getelementptr $pair, ptr %to, i64 %i
  store $pair %both, ptr %at.both, align $bytes
  %i.next = add i64 %i, 1
  %pairs.left = icmp ult i64 %i.next, 16
  br i1 %pairs.left, label %pair, label %round.end
round.end:
  %span.next = shl i64 %span, 1
  br i1 %is.last, label %done, label %round
done:
  ret void
}

; This one overwrites the words.
define internal void @words_to_row(ptr %words, ptr %row, i64 %pitch) $attributes {
entry:
  %other = alloca [32 x $word], align 64
  br label %round
round:
  %span = phi i64 [2, %entry], [%span.next, %round.end]
  %from = phi ptr [%words, %entry], [%to, %round.end]
  %to = phi ptr [%other, %entry], [%from, %round.end]
  br label %pair
pair:
  %i = phi i64 [0, %round], [%i.next, %pair]
  %at.both = getelementptr $pair, ptr %from, i64 %i
  %both = load $pair, ptr %at.both, align $bytes
  %a = shufflevector $pair %both, $pair poison, $word $evens
  %b = shufflevector $pair %both, $pair poison, $word $odds
  %at.a = getelementptr $word, ptr %to, i64 %i
  %at.b = getelementptr $word, ptr %at.a, i64 16
  store $word %a, ptr %at.a
  store $word %b, ptr %at.b
  %i.next = add i64 %i, 1
  %pairs.left = icmp ult i64 %i.next, 16
  br i1 %pairs.left, label %pair, label %round.end
round.end:
  %span.next = shl i64 %span, 1
  %is.last = icmp eq i64 %span, $groups
  br i1 %is.last, label %group, label %round
group:
  %g = phi i64 [0, %round.end], [%g.next, %group]
  %at.copy = getelementptr <32 x i32>, ptr %to, i64 %g
  %lanes = load <32 x i32>, ptr %at.copy, align $bytes
  %offset = mul i64 %g, %pitch
  %at.lanes = getelementptr i32, ptr %row, i64 %offset
  store <32 x i32> %lanes, ptr %at.lanes, align 4
  %g.next = add i64 %g, 1
  %groups.left = icmp ult i64 %g.next, $groups
  br i1 %groups.left, label %group, label %done
done:
  ret void
}

define void @load_row(ptr %row, i64 %pitch, ptr %planes) $attributes {
  %words = alloca [32 x $word], align 64
  call void @row_to_words(ptr %row, i64 %pitch, ptr %words)
  call void @to_planes.32(ptr %words, ptr %planes, ptr @in_order)
  ret void
}

define void @store_row(ptr %row, i64 %pitch, ptr %planes) $attributes {
  %words = alloca [32 x $word], align 64
  call void @to_words.32(ptr %words, ptr %planes, ptr @in_order)
  call void @words_to_row(ptr %words, ptr %row, i64 %pitch)
  ret void
}

; A row that is equal throughout each group has one plane, which holds the groups' words.
define void @load_shared_row(ptr %row, i64 %pitch, ptr %plane) $attributes {
entry:
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group]
  %offset = mul i64 %g, %pitch
  %from = getelementptr i32, ptr %row, i64 %offset
  %to = getelementptr i32, ptr %plane, i64 %g
  %value = load i32, ptr %from
  store i32 %value, ptr %to
  %g.next = add i64 %g, 1
  %more = icmp ult i64 %g.next, $groups
  br i1 %more, label %group, label %done
done:
  ret void
}

define void @store_shared_row(ptr %row, i64 %pitch, ptr %plane) $attributes {
entry:
  br label %group
group:
  %g = phi i64 [0, %entry], [%g.next, %group]
  %offset = mul i64 %g, %pitch
  %from = getelementptr i32, ptr %plane, i64 %g
  %to = getelementptr i32, ptr %row, i64 %offset
  %value = load <1 x i32>, ptr %from
  %lanes = shufflevector <1 x i32> %value, <1 x i32> poison, <32 x i32> zeroinitializer
  store <32 x i32> %lanes, ptr %to, align 4
  %g.next = add i64 %g, 1
  %more = icmp ult i64 %g.next, $groups
  br i1 %more, label %group, label %done
done:
  ret void
}

; A lane whose bit of the plane `%inside` is 0 reads 0. From one lane to the next is `%step`, which
; is 1 in a RAM and 0 in a ROM, and from one address to the next is 2 ** `%shift`.
define void @read(ptr %table, i32 %pitch, i32 %step, i32 %shift, ptr %inside, ptr %addresses,
                  ptr %words) $attributes {
entry:
  %pitch.1 = bitcast i32 %pitch to <1 x i32>
  %step.1 = bitcast i32 %step to <1 x i32>
  %shift.1 = bitcast i32 %shift to <1 x i32>
  %pitches = shufflevector <1 x i32> %pitch.1, <1 x i32> poison, $word zeroinitializer
  %steps = shufflevector <1 x i32> %step.1, <1 x i32> poison, $word zeroinitializer
  %shifts = shufflevector <1 x i32> %shift.1, <1 x i32> poison, $word zeroinitializer
  %firsts = mul $word %pitches, $numbers
  %all.inside = load $word, ptr %inside
  br label %place
place:
  %j = phi i64 [0, %entry], [%j.next, %place]
  %lanes = phi $word [%firsts, %entry], [%lanes.next, %place]
  %bits = phi $word [%all.inside, %entry], [%bits.next, %place]
  %bit = and $word %bits, splat (i32 1)
  %mask = sub $word zeroinitializer, %bit
  %at.address = getelementptr $word, ptr %addresses, i64 %j
  %address = load $word, ptr %at.address
  %safe = and $word %address, %mask
  %row = shl $word %safe, %shifts
  %index = add $word %row, %lanes
  %pointers = getelementptr i32, ptr %table, $word %index
  %found = call $word @llvm.masked.gather.v${groups}i32.v${groups}p0(
      <$groups x ptr> %pointers, i32 4, <$groups x i1> splat (i1 1), $word poison)
  %value = and $word %found, %mask
  %at.word = getelementptr $word, ptr %words, i64 %j
  store $word %value, ptr %at.word
  %lanes.next = add $word %lanes, %steps
  %bits.next = lshr $word %bits, splat (i32 1)
  %j.next = add i64 %j, 1
  %more = icmp ult i64 %j.next, 32
  br i1 %more, label %place, label %done
done:
  ret void
}

; Visits only the enabled lanes, two groups at a time. `%common` is a plane with a word for each
; group, which is or-ed into the data. `%masks` may be null.
define void @write(ptr %table, i64 %pitch, ptr %enable, ptr %addresses, ptr %words, ptr %common,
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
  %at.address = getelementptr [$groups x i32], ptr %addresses, i64 %j, i64 %g
  %at.word = getelementptr [$groups x i32], ptr %words, i64 %j, i64 %g
  %at.common = getelementptr i32, ptr %common, i64 %g
  %address = load i32, ptr %at.address
  %own = load i32, ptr %at.word
  %shared = load i32, ptr %at.common
  %data = or i32 %own, %shared
  %offset = mul i64 %g, %pitch
  %at.group = getelementptr i32, ptr %table, i64 %offset
  %row = zext i32 %address to i64
  %at = getelementptr [32 x i32], ptr %at.group, i64 %row, i64 %j
  br i1 %is.whole, label %store, label %merge
merge:
  %at.mask = getelementptr [$groups x i32], ptr %masks, i64 %j, i64 %g
  %mask = load i32, ptr %at.mask
  %old = load i32, ptr %at
  %different = xor i32 %old, %data
  %changed = and i32 %different, %mask
  %merged = xor i32 %old, %changed
  br label %store
store:
  %new = phi i32 [%data, %lane], [%merged, %merge]
  store i32 %new, ptr %at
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
