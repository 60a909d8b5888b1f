import { ChatMessage } from '../../../platform/database/entities/chat-message.entity.js';
import { Conversation } from '../../../platform/database/entities/conversation.entity.js';
import type { RowSet } from '../row-set.js';
import { type Business, RUNTIME } from './business.js';
import { daysBefore, minutesBefore } from './sample-time.js';

export function addConversations(rows: RowSet, { projects }: Business): void {
  /** The user speaks first, and the two take turns. */
  const conversation = (daysAgo: number, projectId: string, title: string, turns: string[]) => {
    const updatedAt = daysBefore(rows.now, daysAgo);
    const createdAt = minutesBefore(updatedAt, turns.length);
    const conversationId = rows.add(Conversation, {
      ...RUNTIME,
      projectId,
      title,
      createdAt,
      updatedAt,
    });
    turns.forEach((content, index) =>
      rows.add(ChatMessage, {
        conversationId,
        content,
        role: index % 2 === 0 ? 'user' : 'assistant',
        createdAt: minutesBefore(updatedAt, turns.length - index),
      }),
    );
  };

  conversation(0, projects.hotel, 'Quantities for the hotel', [
    'How much coffee does a 60-room hotel get through at breakfast?',
    'At 80 guests a day, two cups each and 12 g a cup, about 1.9 kg a day, or 13 kg a week.',
    'And how much green coffee is that?',
    'With 16% roast loss, about 16 kg a week: one 60 kg sack lasts nearly a month.',
  ]);
  conversation(2, projects.wholesale, 'Wording a price rise', [
    'Draft two sentences that tell trade accounts of a 4% rise.',
    'Green coffee costs us more than a year ago, so our prices rise by 4% next month. Orders placed before then keep today’s price.',
  ]);
  conversation(5, projects.sourcing, 'Storing green coffee', [
    'The storeroom is at 70% humidity. Is that a problem?',
    'Over weeks, yes. Keep it near 55%, and leave the sacks in their liners and off the floor.',
  ]);
}
