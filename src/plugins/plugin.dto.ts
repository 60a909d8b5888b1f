import { ApiProperty, ApiPropertyOptional, IntersectionType, PickType } from '@nestjs/swagger';

class ManifestDto {
  @ApiProperty({ example: 'bakery-kit' })
  id!: string;

  @ApiProperty({ example: '1.0.0' })
  version!: string;

  @ApiProperty({ example: '0.46' })
  apiVersion!: string;

  @ApiProperty({ enum: ['primitives-bundle', 'chat-tools'] })
  kind!: string;

  @ApiPropertyOptional()
  name?: string;

  @ApiPropertyOptional()
  description?: string;

  @ApiPropertyOptional({ type: [String], description: 'Of a chat-tools plugin.' })
  capabilities?: string[];
}

class ProblemDto {
  @ApiProperty({ example: 'tables/orders.yaml', description: 'From the plugin’s folder.' })
  file!: string;

  @ApiProperty({ type: String, nullable: true, example: 'columns[1].name' })
  field!: string | null;

  @ApiProperty({ example: 'is missing' })
  message!: string;

  @ApiProperty({ example: 'Add it.' })
  advice!: string;
}

class PluginStateDto {
  @ApiProperty({
    example: 'bakery-kit',
    description: 'The folder’s name, without a valid manifest.',
  })
  id!: string;

  @ApiProperty({ description: 'All keys of `plugin.yaml`, or a stand-in where it is not valid.' })
  manifest!: ManifestDto;

  @ApiProperty()
  rootDir!: string;

  @ApiProperty({ enum: ['loaded', 'disabled'] })
  status!: 'loaded' | 'disabled';

  @ApiPropertyOptional({ description: 'Why the plugin is disabled.' })
  error?: string;

  @ApiProperty({
    type: [String],
    description: 'For each file that was skipped: its name, the field and the reason.',
    example: ['tables/orders.yaml: columns[1].name: "day" is repeated'],
  })
  warnings!: string[];

  @ApiProperty({
    type: [ProblemDto],
    description: 'The faults behind `error` and `warnings`, each with what to do about it.',
  })
  problems!: ProblemDto[];
}

class ItemIdsDto {
  @ApiProperty({ type: [String], example: ['bakery-kit/planner'] })
  profiles!: string[];

  @ApiProperty({ type: [String], example: ['bakery-kit/bake-plan'] })
  blueprints!: string[];

  @ApiProperty({ type: [String], example: ['plugin:bakery-kit:sales'] })
  tables!: string[];

  @ApiProperty({ type: [String], example: ['plugin:bakery-kit:evening-plan'] })
  schedules!: string[];
}

export class PluginDto extends IntersectionType(PluginStateDto, ItemIdsDto) {}

export class PluginListDto {
  @ApiProperty({ type: [PluginDto] })
  plugins!: PluginDto[];
}

class ItemDto {
  @ApiProperty({ description: 'With the plugin’s namespace.' })
  id!: string;

  @ApiProperty()
  name!: string;
}

const ParsedItems = (description: string) => ApiProperty({ type: [ItemDto], description });

export class PluginDetailDto extends PluginStateDto {
  @ParsedItems('All keys of each `agent.yaml`, and the text of its `SKILL.md` as `skill`.')
  profiles!: ItemDto[];

  @ParsedItems('All keys of each file, such as `variables` and `steps`.')
  blueprints!: ItemDto[];

  @ParsedItems('Each with its `columns` and `sampleRows`.')
  tables!: ItemDto[];

  @ParsedItems('All keys of each file. `cronExpression` is also given for an `interval`.')
  schedules!: ItemDto[];
}

class LoadedPluginDto extends IntersectionType(
  PickType(PluginStateDto, ['id', 'warnings']),
  ItemIdsDto,
) {}

class DisabledPluginDto extends PickType(PluginStateDto, ['id']) {
  @ApiProperty({ example: 'missing plugin.yaml' })
  error!: string;
}

export class ReloadResultDto {
  @ApiProperty({ type: [LoadedPluginDto] })
  loaded!: LoadedPluginDto[];

  @ApiProperty({ type: [DisabledPluginDto] })
  disabled!: DisabledPluginDto[];
}
