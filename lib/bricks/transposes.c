/* The convolution over ranks. The expansions go through three layouts, and back:
 *
 *   bricks    [own box][term]
 *   planes    [first axis][second axis][piece]: the ranks of one slot of the last axis share out its layers'
 * pieces pencils   [own pencil][last axis][term]
 *
 * The first two axes are transformed in the planes, and the last in the pencils, where M2L is too. */
#include "boxes/steps.h"
#include "bricks/state.h"

enum { LEAVING, STAYING, ARRIVING };

/* Terms fall by a factor of at most 4 from degree to degree. So in this many of the highest degrees, a
 * float's rounding is under a tenth of what the expansion omits. Lower ones than the third act over the whole
 * cell. */
enum { NARROW_DEGREES = 10, LOWEST_NARROW_DEGREE = 2 };

static int32_t pencil_count(const fs_numbering *numbering) {
  return numbering->wrap[0][0] * numbering->wrap[1][1];
}

static int32_t opposite_pencil(const fs_numbering *numbering, int32_t pencil) {
  const int32_t length = numbering->wrap[2][2];
  return fs_opposite_wave(numbering, fs_phases_of(numbering, pencil * length)) / length;
}

/* Each rank gets as many pairs. `other` is room for all pencils' opposites. */
static void list_pencils(const fs_numbering *numbering, int ranks, int32_t other[],
                         const fs_pencils *pencils) {
  const int32_t all = pencil_count(numbering);
  int64_t pairs = 0;
  for (int32_t pencil = 0; pencil < all; pencil++)
    pairs += (other[pencil] = opposite_pencil(numbering, pencil)) >= pencil;
  pencils->first[0] = 0;
  for (int32_t rank = 0, next = 0; rank < ranks; rank++) {
    int32_t *own = pencils->pencil + pencils->first[rank],
            *opposite = pencils->opposite + pencils->first[rank];
    const int32_t leading = pencils->leading[rank] =
        (int32_t)(fs_ceil_div(pairs * (rank + 1), ranks) - fs_ceil_div(pairs * rank, ranks));
    int32_t count = leading;
    for (int32_t i = 0; i < leading; i++, next++) {
      while (other[next] < next) next++;
      own[i] = next, opposite[i] = other[next] == next ? i : count++;
      own[opposite[i]] = other[next], opposite[opposite[i]] = i;
    }
    pencils->first[rank + 1] = pencils->first[rank] + count;
  }
}

static farsum_status share_pencils(fs_pencils *pencils, const fs_engine *engine,
                                   const fs_numbering *numbering) {
  if (pencils->room[1].data && fs_are_numbered_alike(&pencils->numbering, numbering)) return FARSUM_OK;
  const int ranks = fs_rank_count(engine->context->ranks);
  const size_t all = pencil_count(numbering), listed = 2 * all * sizeof(int32_t);
  pencils->numbering = (fs_numbering){0};
  FS_TRY(fs_reserve(&engine->context->host, &pencils->room[0],
                    listed + (all + 2 * (size_t)ranks + 1) * sizeof(int32_t)));
  FS_TRY(fs_reserve(fs_arena_of(engine), &pencils->room[1], listed));
  pencils->pencil = pencils->room[0].data, pencils->opposite = pencils->pencil + all;
  pencils->leading = pencils->opposite + 2 * all, pencils->first = pencils->leading + ranks;
  list_pencils(numbering, ranks, pencils->opposite + all, pencils);
  FS_TRY(fs_copy(engine, pencils->room[1].data, pencils->pencil, listed));
  pencils->pencil = pencils->room[1].data, pencils->opposite = pencils->pencil + all;
  pencils->numbering = *numbering;
  return FARSUM_OK;
}

/* What one rank has in each layout. Pieces count along a whole line of the last axis. */
typedef struct {
  fs_brick brick;
  int64_t line, first_piece, pieces; /* of the brick; and of its planes */
  int32_t first_pencil, pencils;
} holding;

typedef struct {
  const fs_bricks *bricks;
  int64_t row; /* in pieces */
  fs_travelling_row travelling;
} geometry;

static geometry geometry_of(const fs_engine *engine) {
  const fs_box_choice *choice = &engine->boxes->choice;
  const fs_bricks *bricks = fs_bricks_of(engine);
  const int32_t in_a_piece = FS_HALF_PIECE / (int32_t)fs_real_bytes(choice->single),
                row = fs_row_width(choice->order, choice->single) / in_a_piece;
  return (geometry){bricks, row, {row, (int32_t)fs_ceil_div(bricks->wide_terms, in_a_piece)}};
}

static holding holding_of(const geometry *of, fs_brick brick) {
  const fs_partition *partition = &of->bricks->partition;
  const int64_t line = brick.count[2] * of->row, members = (int64_t)partition->slots[0] * partition->slots[1],
                member = brick.slot[0] * partition->slots[1] + brick.slot[1],
                before = line * member / members;
  const int32_t *first =
      of->bricks->pencils.first + partition->rank[member * partition->slots[2] + brick.slot[2]];
  return (holding){brick,
                   line,
                   brick.first[2] * of->row + before,
                   line * (member + 1) / members - before,
                   first[0],
                   first[1] - first[0]};
}

/* A frozen sum must be linear to a double's rounding. */
static int32_t wide_terms_of(const fs_box_choice *choice, const fs_request *request) {
  const bool narrows = !choice->single && !request->frozen && choice->order <= FS_HIGHEST_IN_FLOAT;
  return fs_table_size(narrows ? FS_MAX(choice->order - NARROW_DEGREES, LOWEST_NARROW_DEGREE - 1)
                               : choice->order);
}

farsum_status fs_share_waves(fs_bricks *bricks, const fs_engine *engine, const fs_request *request,
                             fs_held_points *held) {
  const fs_numbering *numbering = &bricks->partition.numbering;
  const fs_pencils *pencils = &bricks->pencils;
  FS_TRY(share_pencils(&bricks->pencils, engine, numbering));
  bricks->wide_terms = wide_terms_of(&engine->boxes->choice, request);
  const geometry of = geometry_of(engine);
  const holding own = holding_of(&of, bricks->own);
  const int32_t length = numbering->wrap[2][2], rank = engine->context->ranks->transport.rank;
  held->waves = (fs_wave_share){*numbering,
                                own.pencils * length,
                                pencils->leading[rank] * length,
                                pencils->leading[0] * length,
                                rank ? -1 : 0,
                                pencils->pencil + own.first_pencil,
                                pencils->opposite + own.first_pencil};
  held->field_rows = FS_MAX(FS_MAX(held->bins.grid.numbering.boxes, held->waves.own),
                            fs_ceil_div(pencil_count(numbering) * own.pieces, of.row));
  return FARSUM_OK;
}

/* These give what goes from one rank to another. */
typedef fs_block block_rule(const geometry *of, const holding *from, const holding *to);

/* Of the pieces that `planes` has, without its sides. */
static fs_block block_of(const geometry *of, const holding *planes, int32_t runs, int32_t across) {
  const int32_t first = (int32_t)(planes->first_piece % of->row);
  return (fs_block){
      .first_piece = first, .end_piece = first + (int32_t)planes->pieces, .runs = runs, .across = across};
}

static fs_block_side side_in_pieces(int64_t first, int64_t outer_stride, int64_t stride,
                                    const int32_t *list) {
  return (fs_block_side){2 * first, {2 * outer_stride, 2 * stride}, list};
}

static fs_block from_brick_to_planes(const geometry *of, const holding *from, const holding *to) {
  const fs_brick *brick = &from->brick;
  const int64_t across = of->bricks->partition.numbering.wrap[1][1];
  fs_block block = block_of(
      of, to, brick->slot[2] == to->brick.slot[2] ? brick->count[0] * brick->count[1] : 0, brick->count[1]);
  block.side[0] = side_in_pieces(to->first_piece - brick->first[2] * of->row, brick->count[1] * from->line,
                                 from->line, NULL);
  block.side[1] = side_in_pieces((brick->first[0] * across + brick->first[1]) * to->pieces,
                                 across * to->pieces, to->pieces, NULL);
  return block;
}

static fs_block from_planes_to_pencils(const geometry *of, const holding *from, const holding *to) {
  fs_block block = block_of(of, from, to->pencils, 1);
  block.side[0] = side_in_pieces(0, 0, from->pieces, of->bricks->pencils.pencil + to->first_pencil);
  block.side[1] =
      side_in_pieces(from->first_piece, of->bricks->partition.numbering.wrap[2][2] * of->row, 0, NULL);
  return block;
}

/* What leaves is packed for each rank in turn, and arrives so. The three lists of blocks are each as long as
 * there are ranks. */
static farsum_status plan_transposition(fs_bricks *bricks, const fs_engine *engine, block_rule *rule,
                                        fs_transposition *plan) {
  fs_ranks *ranks = engine->context->ranks;
  const size_t all = fs_rank_count(ranks), bytes = 3 * all * sizeof(fs_block);
  const geometry of = geometry_of(engine);
  const holding own = holding_of(&of, bricks->own);
  FS_TRY(
      fs_reserve(ranks->host, &bricks->host_scratch[1], bytes + all * (sizeof(int64_t) + sizeof(int32_t))));
  FS_TRY(fs_reserve(fs_arena_of(engine), &plan->room, bytes));
  fs_block *blocks = bricks->host_scratch[1].data;
  int64_t *sent = (int64_t *)(blocks + 3 * all), packed[3] = {0};
  int32_t *brick_of = (int32_t *)(sent + all);
  for (size_t brick = 0; brick < all; brick++) brick_of[bricks->partition.rank[brick]] = (int32_t)brick;
  for (int kind = LEAVING; kind <= ARRIVING; kind++) {
    plan->blocks[kind] = 0, plan->runs[kind] = 0;
    for (int rank = 0; rank < (int)all; rank++) {
      const holding other = holding_of(&of, fs_brick_at(&bricks->partition, brick_of[rank]));
      fs_block block = kind == LEAVING ? rule(&of, &own, &other) : rule(&of, &other, &own);
      const int64_t length = fs_halves_of(of.travelling, block.end_piece) -
                             fs_halves_of(of.travelling, block.first_piece),
                    halves = (rank == ranks->transport.rank) == (kind == STAYING) ? block.runs * length : 0;
      if (kind == LEAVING) sent[rank] = halves;
      if (!halves) continue;
      if (kind != STAYING)
        block.side[kind == LEAVING] = (fs_block_side){packed[kind], {block.across * length, length}, NULL};
      block.first_run = plan->runs[kind], plan->runs[kind] += block.runs, packed[kind] += halves;
      blocks[kind * all + plan->blocks[kind]++] = block;
    }
  }
  FS_TRY(fs_copy(engine, plan->room.data, blocks, bytes));
  fs_clear_route(engine, &plan->route, false);
  return fs_plan_runs(ranks, &plan->route, sent);
}

static farsum_status copy_blocks(const fs_engine *engine, const fs_transposition *plan, int kind, fs_way way,
                                 void *from, void *to) {
  const ptrdiff_t ranks = fs_rank_count(engine->context->ranks);
  fs_block_copying job = {(const fs_block *)plan->room.data + kind * ranks,
                          plan->blocks[kind],
                          way == FS_BACK,
                          kind == STAYING ? -1 : kind == LEAVING,
                          geometry_of(engine).travelling,
                          {NULL, NULL}};
  job.array[job.from] = from, job.array[!job.from] = to;
  return FS_RUN_STEP(engine, fs_copy_run, &job, FS_COPYING_TEAM * plan->runs[kind]);
}

/* `meanwhile` is a part of the sum, or null. What arrives waits in the field that has just been read. */
static farsum_status transpose(fs_engine *engine, const fs_transposition *plan, fs_way way,
                               const fs_box_sum *meanwhile, fs_box_fields *fields) {
  fs_ranks *ranks = engine->context->ranks;
  const int phase = way == FS_FORTH ? FARSUM_REPORT_M2M_SECONDS : FARSUM_REPORT_L2L_SECONDS;
  void *from = fields->latest, *to = fields->latest = fs_spare_field(fields);
  fs_exchange exchange;
  fs_begin_phase(engine, phase);
  FS_TRY(fs_open_exchange(ranks, &plan->route, way, FS_HALF_PIECE, fs_spare_field(fields), &exchange));
  FS_TRY(copy_blocks(engine, plan, way == FS_FORTH ? LEAVING : ARRIVING, way, from, exchange.outbox.foreign));
  FS_TRY(copy_blocks(engine, plan, STAYING, way, from, to));
  FS_TRY(fs_post_exchange(ranks, &exchange));
  if (meanwhile) FS_TRY(FS_RUN_KERNEL(engine, fs_sum_boxes, meanwhile));
  FS_TRY(fs_await_exchange(ranks, &exchange));
  fs_begin_phase(engine, phase);
  return copy_blocks(engine, plan, way == FS_FORTH ? ARRIVING : LEAVING, way, exchange.received, to);
}

/* A rank may have no boxes, no pieces or no pencils. */
static fs_box_sum part_of(const fs_box_sum *sum, unsigned passes) {
  fs_box_sum part = *sum;
  part.due &= sum->passes.numbering.boxes ? passes : 0, part.table = part.strain = NULL;
  part.forward.stages = part.backward.stages = 0;
  return part;
}

static farsum_status transform_planes(fs_engine *engine, const fs_convolution *convolution,
                                      const fs_box_sum *sum, fs_way way, fs_box_fields *fields) {
  const geometry of = geometry_of(engine);
  const int64_t terms =
      holding_of(&of, of.bricks->own).pieces * (fs_row_width(sum->passes.order, sum->passes.single) / of.row);
  fs_box_sum part = part_of(sum, 0);
  *(way == FS_FORTH ? &part.forward : &part.backward) =
      fs_transform_planes(convolution, way == FS_FORTH, (int)terms, fields);
  return terms ? FS_RUN_KERNEL(engine, fs_sum_boxes, &part) : FARSUM_OK;
}

static farsum_status translate(fs_engine *engine, const fs_convolution *convolution, const fs_box_sum *sum,
                               fs_box_fields *fields) {
  fs_box_sum part = *sum;
  part.due = FS_BOX_M2L;
  fs_transform_own_waves(convolution, fields, &part);
  return sum->passes.waves ? FS_RUN_KERNEL(engine, fs_sum_boxes, &part) : FARSUM_OK;
}

/* Bricks that are cut only across the last axis are planes already. */
farsum_status fs_sum_over_bricks(fs_engine *engine, const fs_convolution *convolution, fs_box_fields fields,
                                 fs_box_sum *sum) {
  fs_bricks *bricks = fs_bricks_of(engine);
  const bool are_planes = bricks->partition.slots[2] == fs_rank_count(engine->context->ranks);
  const fs_box_sum up = part_of(sum, FS_BOX_P2M),
                   near[2] = {part_of(sum, FS_BOX_EARLY_P2P), part_of(sum, FS_BOX_LATE_P2P)};
  if (!are_planes) FS_TRY(plan_transposition(bricks, engine, from_brick_to_planes, &bricks->to_planes));
  FS_TRY(plan_transposition(bricks, engine, from_planes_to_pencils, &bricks->to_pencils));
  FS_TRY(FS_RUN_KERNEL(engine, fs_sum_boxes, &up));
  if (!are_planes) FS_TRY(transpose(engine, &bricks->to_planes, FS_FORTH, NULL, &fields));
  FS_TRY(transform_planes(engine, convolution, sum, FS_FORTH, &fields));
  FS_TRY(transpose(engine, &bricks->to_pencils, FS_FORTH, &near[0], &fields));
  FS_TRY(translate(engine, convolution, sum, &fields));
  FS_TRY(transpose(engine, &bricks->to_pencils, FS_BACK, &near[1], &fields));
  FS_TRY(transform_planes(engine, convolution, sum, FS_BACK, &fields));
  if (!are_planes) FS_TRY(transpose(engine, &bricks->to_planes, FS_BACK, NULL, &fields));
  sum->passes.locals = fields.latest;
  const fs_box_sum down = part_of(sum, FS_BOX_L2P);
  return FS_RUN_KERNEL(engine, fs_sum_boxes, &down);
}
