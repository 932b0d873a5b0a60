links = []
programs = {
  'client': files('test_client.c', 'tally.c'),
  'loop': files('test_loop.c', 'tally.c'),
  'losses': files('test_losses.c'),
  'parts': files('test_parts.c'),
  'replies': files('test_replies.c', 'tally.c'),
  'update': files('test_update.c', 'tally.c'),
}
