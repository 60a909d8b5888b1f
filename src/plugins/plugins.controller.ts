import { Controller, Get, HttpCode, HttpStatus, Param, Post } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiParam, ApiTags } from '@nestjs/swagger';
import { ApiErrors } from '../platform/http/api-errors.js';
import { PluginDetailDto, PluginListDto, ReloadResultDto } from './plugin.dto.js';
import { PluginsService } from './plugins.service.js';

@ApiTags('Plugins')
@Controller('api/plugins')
export class PluginsController {
  constructor(private readonly plugins: PluginsService) {}

  @Get()
  @ApiOperation({ summary: 'Reload all plugins and list them' })
  @ApiOkResponse({ type: PluginListDto })
  @ApiErrors({ 503: 'Writes are paused: a restore is in progress.' })
  list(): Promise<PluginListDto> {
    return this.plugins.list();
  }

  @Post('reload')
  @HttpCode(HttpStatus.OK)
  @ApiOperation({ summary: 'Reload all plugins and sum up the result' })
  @ApiOkResponse({ type: ReloadResultDto })
  reload(): Promise<ReloadResultDto> {
    return this.plugins.reload();
  }

  @Get(':id')
  @ApiOperation({ summary: 'One plugin with its parsed items, as of the last reload' })
  @ApiParam({ name: 'id', example: 'stock-tools' })
  @ApiOkResponse({ type: PluginDetailDto })
  @ApiErrors({ 404: 'Plugin not found' })
  get(@Param('id') id: string): PluginDetailDto {
    return this.plugins.get(id);
  }
}
