import { ApiProperty } from '@nestjs/swagger';

export class VerificationDto {
  @ApiProperty()
  ok!: boolean;

  @ApiProperty({ type: [String], example: [] })
  problems!: string[];
}
